// Unpacks a timeline that packing.c has made, and answers questions about it.
//
// A slice is an index into the drawing's columns. A group is a process or a GPU, and has lanes. A
// lane has a row for each depth of nesting, and a row lists its slices by time.

async function inflated(base64) {
    const text = atob(base64), bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++)
        bytes[at] = text.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
    return new Response(stream).json();
}

// Turns every `stride`th number, from `first` on, from a difference back into a value.
function accumulate(numbers, first = 0, stride = 1) {
    for (let at = first + stride; at < numbers.length; at += stride)
        numbers[at] += numbers[at - stride];
    return numbers;
}

function chunks(numbers, size) {
    return Array.from({length: numbers.length / size},
                      (_, index) => numbers.slice(index * size, (index + 1) * size));
}

// Returns the first of `count` indexes for which `isBefore` is false.
function bisect(count, isBefore) {
    let low = 0;
    while (low < count) {
        const middle = (low + count) >> 1;
        isBefore(middle) ? low = middle + 1 : count = middle;
    }
    return low;
}

class Drawing {
    static async unpack({packed}) {
        return new Drawing(await inflated(packed));
    }

    constructor({texts, argSets, groups, lanes, series, flows, length, ...columns}) {
        Object.assign(this, columns, {texts, argSets, count: length.length});
        this.end = accumulate(this.start).map((start, slice) => start + length[slice]);
        this.groups = groups.map(title => ({title: texts[title], lanes: [], series: []}));
        this.lanes = chunks(lanes, 3).map(
            ([group, tid, name]) => ({
                group: this.groups[group],
                name: tid && !texts[name].includes(tid) ? `${texts[name]} ${tid}` : texts[name],
                rows: []
            }));
        this.lanes.forEach(lane => lane.group.lanes.push(lane));
        this.span = Math.max(largest(this.end), 1);
        series.forEach(each => this.addSeries(each));
        this.nest();
        accumulate(accumulate(flows, 1, 3), 2, 3);
        this.flows = chunks(flows, 3).map(([name, from, to]) => ({name: texts[name], from, to}));
    }

    addSeries({group, name, points}) {
        accumulate(accumulate(points, 0, 2), 1, 2);
        const [times, values] = [0, 1].map(odd => points.filter((_, at) => at % 2 === odd));
        this.groups[group].series.push({name: this.texts[name], times, values});
        this.span = Math.max(this.span, times.at(-1));
    }

    nest() {
        const open = this.lanes.map(() => []);
        this.parent = new Int32Array(this.count);
        this.depth = new Int32Array(this.count);
        for (let slice = 0; slice < this.count; slice++) {
            const around = open[this.lane[slice]];
            while (around.length && this.end[around.at(-1)] <= this.start[slice])
                around.pop();
            this.parent[slice] = around.at(-1) ?? -1;
            this.depth[slice] = around.length;
            (this.lanes[this.lane[slice]].rows[around.length] ??= []).push(slice);
            around.push(slice);
        }
    }

    nameOf(slice) {
        return this.texts[this.name[slice]];
    }

    categoryOf(slice) {
        return this.texts[this.category[slice]];
    }

    argsOf(slice) {
        const pairs = chunks(this.argSets[this.args[slice]], 2);
        return Object.fromEntries(pairs.map(pair => pair.map(text => this.texts[text])));
    }

    laneOf(slice) {
        return this.lanes[this.lane[slice]];
    }

    lengthOf(slice) {
        return this.end[slice] - this.start[slice];
    }

    // Returns the slice and those around it, innermost first.
    lineage(slice) {
        return slice < 0 ? [] : [slice, ...this.lineage(this.parent[slice])];
    }

    isWithin(slice, outer) {
        while (slice > outer)
            slice = this.parent[slice];
        return slice === outer;
    }

    // Returns the row's slice at that time, or else the nearest within `slack`, or -1.
    sliceAt(row, time, slack) {
        const next = bisect(row.length, at => this.end[row[at]] < time);
        const distance = slice => Math.max(this.start[slice] - time, time - this.end[slice], 0);
        return [row[next], row[next - 1]]
                   .filter(slice => slice !== undefined && distance(slice) <= slack)
                   .sort((a, b) => distance(a) - distance(b))[0] ??
               -1;
    }

    where(test) {
        return [...this.start.keys()].filter(test);
    }

    // stream:all and the critical path repeat other slices. Returns the one that has the flows.
    original(slice) {
        if (!['stream_all', 'critical_path'].includes(this.categoryOf(slice)))
            return slice;
        const isTwin = other => this.end[other] === this.end[slice] &&
                                this.start[other] === this.start[slice] &&
                                /^stream_(?!all)/.test(this.categoryOf(other));
        const twins = this.where(isTwin), {group} = this.laneOf(slice);
        return twins.find(twin => this.laneOf(twin).group === group) ??
               (twins.length === 1 ? twins[0] : slice);
    }

    // These are the flows of the slice, and of all that is inside it.
    flowsOf(slice) {
        const own = this.original(slice);
        return this.flows.filter(({from, to}) =>
                                     this.isWithin(from, own) || this.isWithin(to, own));
    }

    // Returns the slices whose name or arguments have every word. Ops and kernels come before
    // the tracks that only speak of them, and otherwise they go by time.
    search(query) {
        const words = query.toLowerCase().split(/\s+/).filter(Boolean).slice(0, 30);
        const masks = this.texts.map(text => text.toLowerCase())
                          .map(text => sum(words.map((word, at) => text.includes(word) << at)));
        const ofArgs = this.argSets.map(
            pairs => pairs.reduce((mask, text, at) => at % 2 ? mask | masks[text] : mask, 0));
        const isDerived = slice => ['critical_path', 'lost_time'].includes(this.categoryOf(slice));
        const all = 2 ** words.length - 1;
        return this
            .where(slice => all && (masks[this.name[slice]] | ofArgs[this.args[slice]]) === all)
            .sort((a, b) => isDerived(a) - isDerived(b) || this.start[a] - this.start[b]);
    }
}

// Returns the index of the series' point that holds at that time, or -1 before the first.
const pointAt = ({times}, time) => bisect(times.length, at => times[at] <= time) - 1;
