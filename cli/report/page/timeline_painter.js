// Paints the visible part of a drawing. Its cost follows the slices in view, and it makes at most
// one rectangle for a pixel of a row.
//
// A scene has the `drawing`, the times `from` and `to`, the `bands` with their `top` and `height`,
// `scroll`, and what stands out: `chosen`, `flows`, `matches` and `moment`. Sizes are CSS pixels.

const ROW_HEIGHT = 17, AXIS_HEIGHT = 24;
const LEAST_SLICE_PIXELS = 2, LEAST_LABEL_PIXELS = 22, TICK_PIXELS = 110;
// More arrows than this hide what they join.
const MOST_FLOWS = 60, MOST_CHOSEN_FLOWS = 300;
// A pixel of short slices has one of so many shades, by how much of it they fill.
const SHADES = 4;

// The legend lists these in this order.
const SLICE_KINDS = {
    op: {label: 'op', colour: 'blue'},
    range: {label: 'range', colour: 'navy'},
    call: {label: 'CUDA call', colour: 'grey'},
    waits: {label: 'wait for the GPU', colour: 'pink'},
    python_sample: {label: 'sampled Python (its times are estimates)', colour: 'amber'},
    python_gc: {label: 'garbage collection', colour: 'lime'},
    stream_kernel: {label: 'kernel', colour: 'green'},
    communicates: {label: 'collective', colour: 'purple'},
    stream_copy: {label: 'copy or memset', colour: 'teal'},
};

function sliceColour(category, args) {
    if (category === 'lost_time')
        return CATEGORY_COLOURS[args.category];
    const isWork = /^stream_|^peer_/.test(category) || args['on device'];
    const copies = args.bytes || /_(copy|memset)$/.test(category);
    if (args.waits_for_gpu || args.communicates)
        category = args.communicates ? 'communicates' : 'waits';
    else if (isWork || args['on host'])
        category = !isWork ? 'op' : copies ? 'stream_copy' : 'stream_kernel';
    // Slices that were joined to fit in the page have no category.
    return SLICE_KINDS[category]?.colour ?? (category ? 'pale' : 'grey');
}

// Returns whichever of black and white can be read on a colour such as "#3778dd".
function inkOn(fill) {
    const [red, green, blue] = [1, 3, 5].map(at => parseInt(fill.slice(at, at + 2), 16));
    return 0.3 * red + 0.59 * green + 0.11 * blue > 125 ? '#0b0e12' : '#ffffff';
}

class TimelinePainter {
    constructor(canvas, drawing) {
        this.context = canvas.getContext('2d');
        this.theme = Object.fromEntries([
            'card', 'shade', 'line', 'text', 'dim', 'accent', 'bad', 'blue', 'grey'
        ].map(name => [name, colour(name)]));
        const paints = new Map();
        this.paints = drawing.category.map((category, slice) => {
            const key = drawing.args[slice] * drawing.texts.length + category;
            if (!paints.has(key)) {
                const name = sliceColour(drawing.texts[category], drawing.argsOf(slice));
                const isCause = drawing.texts[category] === 'lost_time',
                      look = `${name} ${isCause}`;
                if (!paints.has(look))
                    paints.set(look, {
                        fill: colour(name),
                        ink: isCause ? this.theme.text : inkOn(colour(name)),
                        isCause
                    });
                paints.set(key, paints.get(look));
            }
            return paints.get(key);
        });
    }

    paint(scene, width, height) {
        const {context} = this, ratio = devicePixelRatio;
        const size = [width, height].map(pixels => Math.round(pixels * ratio));
        if (context.canvas.width !== size[0] || context.canvas.height !== size[1])
            [context.canvas.width, context.canvas.height] = size;
        Object.assign(this, {scene, width, height, scale: width / (scene.to - scene.from)});
        context.setTransform(ratio, 0, 0, ratio, 0, 0);
        context.font = '11px ui-monospace, Menlo, Consolas, "Liberation Mono", monospace';
        context.textBaseline = 'middle';
        this.letterWidth = context.measureText('m').width;
        this.box(this.theme.card, 0, 0, width, height);
        const ticks = this.ticks();
        ticks.forEach(time => this.box(this.theme.shade, Math.round(this.x(time)), 0, 1, height));
        for (const band of scene.bands) {
            const top = band.top - scene.scroll;
            if (top < height && top + band.height > AXIS_HEIGHT)
                this.band(band, top);
        }
        this.moment();
        this.flows();
        this.outline();
        this.axis(ticks);
    }

    x(time) {
        return (time - this.scene.from) * this.scale;
    }

    box(fill, left, top, width, height, alpha = 1) {
        this.context.globalAlpha = alpha;
        this.context.fillStyle = fill;
        this.context.fillRect(left, top, width, height);
        this.context.globalAlpha = 1;
    }

    text(fill, text, left, middle, room = Infinity) {
        const most = Math.floor(room / this.letterWidth);
        this.context.fillStyle = fill;
        this.context.fillText(text.length > most ? `${text.slice(0, most - 1)}…` : text, left,
                              middle);
    }

    // Lost time is pale with a stripe under it, so that it cannot pass for work of the same colour.
    slice({fill, isCause}, left, top, width, alpha) {
        this.box(fill, left, top, width, ROW_HEIGHT - 1, isCause ? alpha * 0.3 : alpha);
        if (isCause)
            this.box(fill, left, top + ROW_HEIGHT - 4, width, 3, alpha);
    }

    band({lane, group, isHeading, showsMemory, height}, top) {
        if (isHeading)
            this.box(this.theme.shade, 0, top, this.width, height);
        if (showsMemory)
            this.memory(group.series, top + 2, height - 5);
        for (let depth = 0; lane && depth < (isHeading ? 1 : lane.rows.length); depth++) {
            const rowTop = top + 1 + depth * ROW_HEIGHT;
            if (rowTop > 0 && rowTop < this.height)
                this.row(lane.rows[depth], rowTop);
        }
        this.box(this.theme.line, 0, top + height - 1, this.width, 1);
    }

    // Short slices add to the cover of their pixels, so that sparse ones do not pass for a long
    // one.
    row(row, top) {
        const {drawing: {start, end}, drawing, from, to, matches} = this.scene;
        const pixels = Math.ceil(this.width), cover = new Float32Array(pixels), owners = [];
        for (let at = bisect(row.length, each => end[row[each]] < from);
             at < row.length && start[row[at]] <= to; at++) {
            const slice = row[at], isFaint = matches && !matches[slice];
            const left = Math.max(this.x(start[slice]), 0);
            const right = Math.min(this.x(end[slice]), this.width), paint = this.paints[slice];
            if (right - left >= LEAST_SLICE_PIXELS) {
                this.slice(paint, left, top, right - left - 0.5, isFaint ? 0.18 : 1);
                if (right - left >= LEAST_LABEL_PIXELS)
                    this.text(isFaint ? this.theme.dim : paint.ink, drawing.nameOf(slice), left + 3,
                              top + ROW_HEIGHT / 2, right - left - 6);
                continue;
            }
            for (let pixel = Math.floor(left); pixel <= right && pixel < pixels; pixel++) {
                cover[pixel] += Math.min(right, pixel + 1) - Math.max(left, pixel);
                owners[pixel] = isFaint ? owners[pixel] ?? slice : slice;
            }
        }
        const alphaAt = pixel =>
            matches ? (matches[owners[pixel]] ? 1 : 0.12)
                    : Math.max(1, Math.min(Math.round(cover[pixel] * SHADES), SHADES)) / SHADES;
        for (let pixel = 0, next = 1; pixel < pixels; pixel = next++) {
            const paint = this.paints[owners[pixel]];
            if (!paint)
                continue;
            while (this.paints[owners[next]] === paint && alphaAt(next) === alphaAt(pixel))
                next++;
            this.slice(paint, pixel, top, next - pixel, alphaAt(pixel));
        }
    }

    // Each pixel has the highest value in it, so that no peak disappears.
    memory(allSeries, top, height) {
        const {context, scene} = this;
        const highest = Math.max(largest(allSeries.map(({values}) => largest(values))), 1);
        for (const series of allSeries) {
            const {times, values} = series, isReserved = series.name === 'reserved';
            const right = Math.min(this.x(times.at(-1)), this.width - 1);
            const left = Math.max(Math.floor(this.x(times[0])), 0);
            let at = Math.max(pointAt(series, scene.from), 0);
            context.beginPath();
            for (let pixel = left; pixel <= right; pixel++) {
                let most = values[at];
                while (at + 1 < times.length && this.x(times[at + 1]) < pixel + 1)
                    most = Math.max(most, values[++at]);
                const y = top + height * (1 - most / highest);
                context.lineTo(pixel, y);
                context.lineTo(pixel + 1, y);
            }
            context.strokeStyle = context.fillStyle = this.theme[isReserved ? 'grey' : 'blue'];
            context.lineWidth = 1;
            context.stroke();
            context.lineTo(right + 1, top + height);
            context.lineTo(left, top + height);
            context.globalAlpha = isReserved ? 0.1 : 0.4;
            context.fill();
            context.globalAlpha = 1;
        }
    }

    // In a closed group, every slice is at the height of the heading.
    middleOf(slice) {
        const {drawing, scroll, bands, laneBands} = this.scene, lane = drawing.laneOf(slice);
        const own = laneBands.get(lane),
              band = own ?? bands.find(({group}) => group === lane.group);
        return band.top - scroll + ((own ? drawing.depth[slice] : 0) + 0.5) * ROW_HEIGHT;
    }

    // Without a chosen slice, a kind of flow is drawn once few enough of it are in view.
    flows() {
        const {drawing: {start, flows: all}, from, to, flows: chosen} = this.scene;
        const isInView = flow =>
            start[flow.from] <= to && Math.max(start[flow.to], start[flow.from]) >= from;
        const kinds = new Map(), {drawing, laneBands} = this.scene;
        const isOpen = slice => laneBands.has(drawing.laneOf(slice));
        const isWanted = ({name, from, to}) =>
            name === 'collective' ||
            (!['backward', 'event'].includes(name) && isOpen(from) && isOpen(to));
        for (const flow of chosen ?? all) {
            if (!isInView(flow) || !(chosen || isWanted(flow)))
                continue;
            const kind = kinds.get(flow.name) ?? kinds.set(flow.name, []).get(flow.name);
            if (kind.length <= MOST_CHOSEN_FLOWS)
                kind.push(flow);
        }
        this.context.globalAlpha = chosen ? 0.9 : 0.35;
        this.context.strokeStyle = this.context.fillStyle = this.theme.text;
        this.context.lineWidth = 1;
        this.drawnFlows =
            [...kinds.values()]
                .filter(kind => kind.length <= (chosen ? MOST_CHOSEN_FLOWS : MOST_FLOWS))
                .flat()
                .filter(flow => this.arrow(flow));
        this.context.globalAlpha = 1;
    }

    arrow({from, to}) {
        const {context, scene: {drawing: {start}}} = this;
        const [y0, y1] = [this.middleOf(from), this.middleOf(to)];
        if (y0 === y1)
            return false;
        const [x0, x1] = [this.x(start[from]), this.x(Math.max(start[from], start[to]))];
        const angle = Math.atan2(y1 - y0, x1 - x0);
        context.beginPath();
        context.moveTo(x0, y0);
        context.lineTo(x1, y1);
        context.stroke();
        context.beginPath();
        context.moveTo(x1, y1);
        for (const side of [-0.45, 0.45])
            context.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
        context.fill();
        return true;
    }

    outline() {
        const {drawing, chosen} = this.scene, middle = chosen >= 0 && this.middleOf(chosen);
        if (chosen < 0)
            return;
        const left = Math.max(this.x(drawing.start[chosen]), -4);
        const right = Math.min(this.x(drawing.end[chosen]), this.width + 4);
        this.context.strokeStyle = this.theme.text;
        this.context.lineWidth = 2;
        this.context.strokeRect(left, middle - ROW_HEIGHT / 2 + 1, Math.max(right - left, 1),
                                ROW_HEIGHT - 1);
    }

    moment() {
        const {moment} = this.scene;
        if (!moment)
            return;
        const [left, right] = [moment.start, moment.end].map(
            time => Math.max(-4, Math.min(this.x(time), this.width + 4)));
        this.box(this.theme.bad, left, 0, right - left, this.height, 0.07);
        for (const edge of [left, right])
            this.box(this.theme.bad, Math.round(edge) - 1, 0, 1.5, this.height);
    }

    ticks() {
        const {from, to} = this.scene, rough = Math.min(TICK_PIXELS, this.width / 4) / this.scale;
        const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
        const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
        const first = Math.max(Math.ceil(from / step), 0);
        return Array.from({length: Math.floor(to / step) - first + 1},
                          (_, at) => (first + at) * step);
    }

    // All labels have one unit, and as many digits as tell them apart.
    axis(ticks) {
        const unit = Math.min(Math.floor(Math.log10(Math.max(ticks.at(-1) ?? 1, 1)) / 3), 3);
        this.box(this.theme.card, 0, 0, this.width, AXIS_HEIGHT);
        this.box(this.theme.line, 0, AXIS_HEIGHT - 1, this.width, 1);
        this.tickLabels = ticks.map(time => `${time / 1000 ** unit} ${TIME_UNITS[unit]}`);
        ticks.forEach((time, at) => {
            this.box(this.theme.dim, Math.round(this.x(time)), AXIS_HEIGHT - 16, 1, 16);
            this.text(this.theme.dim, this.tickLabels[at], this.x(time) + 4, AXIS_HEIGHT / 2 + 1);
        });
        const {dragged} = this.scene;
        if (dragged)
            this.box(this.theme.accent, this.x(dragged[0]), 0,
                     (dragged[1] - dragged[0]) * this.scale, this.height, 0.2);
    }
}
