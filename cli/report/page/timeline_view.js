// Shows one drawing, and lets the user zoom, pan, search and choose slices.
//
// The labels are elements, and give the box its height to scroll through. The canvas stays in
// place, and is painted for the part in view.

const HEADING_HEIGHT = 20, MEMORY_HEIGHT = 56;
// The controls above the box and a slice's details below it should be in the window too.
const LEAST_VIEW_HEIGHT = 300, HEIGHT_AROUND_VIEW = 320;
const SHORTEST_VIEW_NS = 100, CLICK_SLACK_PIXELS = 3;

// A closed group has one row in its heading: a GPU's work, a host's critical path, or memory.
const summaryOf = ({lanes, series}) => ({
    lane: lanes.find(({name}) => name === 'stream:all' || name === 'critical path'),
    showsMemory: series.length > 0
});

class TimelineView {
    constructor(drawing, startsOpen) {
        this.scene = {drawing, from: 0, to: drawing.span, scroll: 0, chosen: -1};
        this.openGroups = new Set(startsOpen ? drawing.groups : []);
        this.found = [];
        this.canvas = Object.assign(element('canvas'), {role: 'img', ariaLabel: 'Timeline'});
        this.labels = element('div.labels');
        this.box = Object.assign(element('div.tracks', this.labels, this.canvas), {tabIndex: 0});
        this.tip = Object.assign(element('div.tip'), {hidden: true});
        this.details = element('div.details');
        this.element =
            Object.assign(element('div.timeline', this.box, this.tip, this.details), {view: this});
        this.painter = new TimelinePainter(this.canvas, drawing);
        this.layOut();
        this.listen();
        this.choose(-1);
    }

    layOut() {
        const bands = [];
        let top = AXIS_HEIGHT;
        const add = (band, height, label) => {
            bands.push({...band, top, height});
            label.style.height = `${height}px`;
            label.title = label.textContent;
            top += height;
            return label;
        };
        fill(this.labels, element('div.corner'), this.scene.drawing.groups.map(group => {
            const isOpen = this.openGroups.has(group);
            const toggle = Object.assign(button(group.title, () => this.toggle(group)),
                                         {ariaExpanded: isOpen});
            const highest = group.series.length && largest(group.series[0].values);
            return [
                add({group, isHeading: true, ...!isOpen && summaryOf(group)}, HEADING_HEIGHT,
                    toggle),
                isOpen && group.lanes.filter(lane => lane.rows.length)
                              .map(lane => add({group, lane}, lane.rows.length * ROW_HEIGHT + 3,
                                               element('div', lane.name))),
                isOpen && group.series.length > 0 &&
                    add({group, showsMemory: true}, MEMORY_HEIGHT,
                        element(
                            'div', element('div', 'allocated bytes'),
                            `at most ${bytesText(highest)}`,
                            element('div',
                                    group.series.length > 1
                                        ? 'reserved in grey'
                                        : group.series[0].name.replace('allocated', '').trim()))),
            ];
        }));
        this.scene.bands = bands;
        this.scene.laneBands =
            new Map(bands.filter(band => !band.isHeading).map(band => [band.lane, band]));
        const most = Math.max(innerHeight - HEIGHT_AROUND_VIEW, LEAST_VIEW_HEIGHT);
        this.canvas.style.height = this.box.style.height = `${Math.min(top, most)}px`;
        this.repaint();
    }

    toggle(group) {
        this.openGroups.delete(group) || this.openGroups.add(group);
        this.layOut();
        this.box.focus({preventScroll: true});
    }

    // Many events may come between two frames.
    repaint() {
        this.frame ??= requestAnimationFrame(() => {
            this.frame = null;
            this.scene.scroll = this.box.scrollTop;
            if (this.canvas.clientWidth)
                this.painter.paint(this.scene, this.canvas.clientWidth, this.canvas.clientHeight);
        });
    }

    // A margin lets the two ends of the drawing be seen.
    show(from, to) {
        const {span} = this.scene.drawing, margin = span / 200;
        const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS), span + 2 * margin);
        from = Math.max(-margin, Math.min((from + to - length) / 2, span + margin - length));
        Object.assign(this.scene, {from, to: from + length});
        this.repaint();
    }

    showAll() {
        this.show(-this.scene.drawing.span, 2 * this.scene.drawing.span);
    }

    zoom(factor, around = (this.scene.from + this.scene.to) / 2) {
        const {from, to} = this.scene;
        factor = Math.max(factor, SHORTEST_VIEW_NS / (to - from));
        this.show(around + (from - around) * factor, around + (to - around) * factor);
    }

    pan(pixels) {
        const {from, to} = this.scene, time = pixels * (to - from) / this.canvas.clientWidth;
        this.show(from + time, to + time);
    }

    // Shows a stretch with as much again on either side.
    frameTimes(start, end) {
        this.show(2 * start - end, 2 * end - start);
    }

    choose(slice) {
        const {drawing} = this.scene;
        Object.assign(this.scene,
                      {chosen: slice, flows: slice < 0 ? null : drawing.flowsOf(slice)});
        fill(this.details,
             slice < 0 ? element('p.dim', 'Click a slice for its node, stack, shapes and kernels.')
                       : sliceDetails(drawing, slice, other => this.reveal(other)));
        this.repaint();
    }

    scrollTo(lane, depth = 0) {
        if (!this.openGroups.has(lane.group))
            this.toggle(lane.group);
        const top = this.scene.laneBands.get(lane).top + depth * ROW_HEIGHT - this.box.scrollTop;
        if (top < AXIS_HEIGHT || top > this.box.clientHeight - 3 * ROW_HEIGHT)
            this.box.scrollTop += top - this.box.clientHeight * 0.6;
    }

    // Chooses a slice, and moves only as far as it takes to see it.
    reveal(slice) {
        const {drawing, from, to} = this.scene, length = drawing.lengthOf(slice);
        const middle = drawing.start[slice] + length / 2;
        const half = Math.max(Math.min(to - from, 40 * length), 1.2 * length) / 2;
        if (drawing.start[slice] < from || drawing.end[slice] > to || 2 * half < (to - from) / 4)
            this.show(middle - half, middle + half);
        this.scrollTo(drawing.laneOf(slice), drawing.depth[slice]);
        this.choose(slice);
    }

    // Fades all that does not match, and returns how many slices do.
    search(query) {
        const {drawing} = this.scene, matches = query.trim() ? new Uint8Array(drawing.count) : null;
        this.found = drawing.search(query);
        this.found.forEach(slice => matches[slice] = 1);
        this.scene.matches = matches;
        this.repaint();
        return this.found.length;
    }

    // Goes to the next match, or with -1 to the previous. Returns its number, counted from 1.
    goToMatch(direction) {
        const count = this.found.length, present = this.found.indexOf(this.scene.chosen);
        const next =
            present < 0 && direction < 0 ? count - 1 : (present + direction + count) % count;
        this.reveal(this.found[next]);
        return next + 1;
    }

    timeAt({offsetX}) {
        const {from, to} = this.scene;
        return from + (to - from) * offsetX / this.canvas.clientWidth;
    }

    // Returns the band and the slice under the pointer. The slice is -1 if there is none.
    hit(event) {
        const {drawing, bands, from, to} = this.scene, y = event.offsetY + this.box.scrollTop;
        const band =
            event.offsetY >= AXIS_HEIGHT && bands.find(({top, height}) => y < top + height);
        const row = band?.lane?.rows[band.isHeading ? 0 : Math.floor((y - band.top) / ROW_HEIGHT)];
        const slack = CLICK_SLACK_PIXELS * (to - from) / this.canvas.clientWidth;
        return {
            memory: band?.showsMemory && band.group,
            slice: row ? drawing.sliceAt(row, this.timeAt(event), slack) : -1
        };
    }

    showTip(event) {
        const {drawing, dragged} = this.scene, {memory, slice} = this.hit(event);
        const text =
            dragged ? timeText(Math.round(dragged[1] - dragged[0]))
            : slice >= 0
                ? `${timeText(drawing.lengthOf(slice))}  ${shortened(drawing.nameOf(slice), 90)}`
            : memory ? memoryRows(memory, this.timeAt(event))
                           .map(([name, bytes]) => `${bytes} ${name}`)
                           .join(', ')
                     : '';
        Object.assign(this.tip, {textContent: text, hidden: !text});
        const left = this.canvas.offsetLeft + event.offsetX + 12;
        this.tip.style.left =
            `${Math.max(Math.min(left, this.box.clientWidth - this.tip.offsetWidth), 0)}px`;
        this.tip.style.top = `${event.offsetY + 16}px`;
    }

    click(event) {
        const {memory, slice} = this.hit(event);
        this.choose(slice);
        if (memory)
            fill(this.details, memoryDetails(memory, Math.max(Math.round(this.timeAt(event)), 0)));
    }

    // A drag on the axis, or with Shift, picks a stretch to zoom to. Any other drag pans.
    listenToPointer() {
        const {canvas, scene} = this;
        let drag = null;
        canvas.onpointerdown = event => {
            const picks = event.shiftKey || event.offsetY < AXIS_HEIGHT;
            drag = event.button
                       ? null
                       : {x: event.offsetX, y: event.offsetY, time: this.timeAt(event), picks};
            canvas.setPointerCapture(event.pointerId);
        };
        canvas.onpointermove = event => {
            const [right, down] = drag ? [event.offsetX - drag.x, event.offsetY - drag.y] : [0, 0];
            if (drag && (drag.hasMoved ||= Math.hypot(right, down) >= LEAST_DRAG_PIXELS)) {
                if (drag.picks)
                    scene.dragged = [drag.time, this.timeAt(event)].sort((a, b) => a - b);
                else
                    this.box.scrollTop -= down;
                this.pan(drag.picks ? 0 : -right);
                Object.assign(drag, {x: event.offsetX, y: event.offsetY});
            }
            this.showTip(event);
        };
        canvas.onpointercancel = () => {
            drag = scene.dragged = null;
            this.repaint();
        };
        canvas.onpointerup = event => {
            if (scene.dragged)
                this.show(...scene.dragged);
            else if (drag && !drag.hasMoved)
                this.click(event);
            canvas.onpointercancel();
        };
        canvas.onpointerleave = () => this.tip.hidden = true;
        canvas.ondblclick = () => this.frameChosen();
    }

    frameChosen() {
        const {drawing, chosen} = this.scene;
        if (chosen >= 0)
            this.show(drawing.start[chosen] - drawing.lengthOf(chosen) / 10,
                      drawing.end[chosen] + drawing.lengthOf(chosen) / 10);
    }

    press(event) {
        const act = {
            w: () => this.zoom(1 / 1.5),
            s: () => this.zoom(1.5),
            a: () => this.pan(-120),
            d: () => this.pan(120),
            arrowleft: () => this.pan(-120),
            arrowright: () => this.pan(120),
            f: () => this.frameChosen(),
            escape: () => this.choose(-1),
        }[event.key.toLowerCase()];
        if (act && !event.ctrlKey && !event.metaKey && !event.altKey) {
            act();
            event.preventDefault();
        }
    }

    // The theme's colours may have changed, and the box forgets its place while off the page.
    restore() {
        this.painter = new TimelinePainter(this.canvas, this.scene.drawing);
        this.box.scrollTop = this.scene.scroll;
        this.repaint();
    }

    listen() {
        this.listenToPointer();
        // A pinch on a touchpad comes as the wheel with Ctrl. The plain wheel is left to scroll.
        this.canvas.addEventListener('wheel', event => {
            if (event.ctrlKey || event.metaKey)
                this.zoom(Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 100),
                          this.timeAt(event));
            else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
                this.pan(event.deltaX || event.deltaY);
            else
                return;
            event.preventDefault();
        }, {passive: false});
        // The keys work wherever the pointer is over the canvas, unless the user is typing.
        this.canvas.onpointerenter = () => {
            if (!document.activeElement?.matches('input, select') && document.hasFocus())
                this.box.focus({preventScroll: true});
        };
        this.box.onscroll = () => this.repaint();
        new ResizeObserver(() => this.repaint()).observe(this.canvas);
    }
}
