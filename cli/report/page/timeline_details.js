// Tells what a timeline's slice is: its node, stack and shapes, and the slices that flows join it
// to.

const MOST_LINKED_SLICES = 8;

// These arguments come first, in this order. Any other is shown under its own key.
const ARGUMENT_LABELS = {
    node: 'Node',
    scope: 'Scope',
    'on device': 'GPU work of',
    'on host': 'Host time of',
    before: 'Before',
    longest_piece: 'Longest piece',
    source: 'Your line',
    stack: 'Stack',
    file: 'File',
    shapes: 'Shapes',
    operand_shapes: 'Shapes',
};

// By the name of a flow: what its other end is, for one that leaves a slice and one that comes in.
const FLOW_LABELS = {
    launch: ['GPU work', 'Launched by'],
    backward: ['Backward', 'Forward'],
    copy: ['Copied to', 'Copied from'],
    event: ['Waited for by', 'Waits for'],
    'stream wait': ['Waited for by', 'Waits for'],
    collective: ['On other ranks', 'On other ranks'],
};

function argumentRows(drawing, slice) {
    // A call is described by the op around it, and a kernel by the op that launched it.
    const launch = drawing.flowsOf(slice).find(({name, to}) => name === 'launch' &&
                                                               to === drawing.original(slice));
    const lineage = drawing.lineage(launch?.from ?? slice).map(each => drawing.argsOf(each));
    const shaped =
        /^(call|stream_)/.test(drawing.categoryOf(slice)) && lineage.find(each => each.shapes);
    const args = {
        ...!launch && lineage.find(each => each.node ?? each.scope),
        ...shaped && {shapes: shaped.shapes},
        ...drawing.argsOf(slice)
    };
    if (args.shapes)
        Object.keys(args)
            .filter(key => /_shapes|shapes in/.test(key))
            .forEach(key => delete args[key]);
    // These only choose the slice's colour.
    ['category', 'communicates', 'waits_for_gpu'].forEach(key => delete args[key]);
    return [...new Set([...Object.keys(ARGUMENT_LABELS), ...Object.keys(args)])]
        .filter(key => key in args)
        .map(key => {
            const label = key.replace(/_ns$/, '').replaceAll('_', ' ');
            const value = /bytes$/.test(key) ? bytesText(Number(args[key]))
                          : /_ns$/.test(key) ? timeText(Number(args[key]))
                          : key === 'stack'
                              ? args[key].split(' > ').map(frame => element('div', frame))
                              : args[key];
            return [
                ARGUMENT_LABELS[key] ?? label[0].toUpperCase() + label.slice(1),
                element('span.name', value)
            ];
        });
}

function flowRows(drawing, slice, onChoose) {
    const own = drawing.original(slice), ends = new Map();
    const add = (label, other) =>
        ends.has(label) ? ends.get(label).push(other) : ends.set(label, [other]);
    if (own !== slice)
        add('GPU work', own);
    for (const {name, from, to} of drawing.flowsOf(slice)) {
        const [leaves, arrives] = [from, to].map(end => drawing.isWithin(end, own));
        if (leaves !== arrives)
            add(FLOW_LABELS[name][leaves ? 0 : 1], leaves ? to : from);
    }
    const item = other => element(
        'div', action(shortened(drawing.nameOf(other), 110), () => onChoose(other)),
        element('span.dim',
                ` ${timeText(drawing.lengthOf(other))}, ${drawing.laneOf(other).group.title}`));
    return Array.from(
        ends,
        ([label, all]) => [label, [
            all.sort((a, b) => drawing.lengthOf(b) - drawing.lengthOf(a))
                .slice(0, MOST_LINKED_SLICES)
                .map(item),
            all.length > MOST_LINKED_SLICES &&
                element('div.dim', `and ${countText(all.length - MOST_LINKED_SLICES)} shorter ones`)
        ]]);
}

const definitions = rows =>
    element('dl', rows.map(([label, value]) => [element('dt', label), element('dd', value)]));

function sliceDetails(drawing, slice, onChoose) {
    const lane = drawing.laneOf(slice);
    return [
        element('b', nameOf(drawing.nameOf(slice), 240)),
        definitions([
            [
                'Time', `${timeText(drawing.lengthOf(slice))}, starting at ${
                            timeText(drawing.start[slice])}`
            ],
            ['Track', `${lane.group.title}, ${lane.name}`],
            ...argumentRows(drawing, slice),
            ...flowRows(drawing, slice, onChoose),
        ]),
    ];
}

// Returns a label and a figure for each of the group's series that is known at that time.
const memoryRows = (group, time) =>
    group.series.filter(series => pointAt(series, time) >= 0 && time <= series.times.at(-1))
        .map(series => [series.name, bytesText(series.values[pointAt(series, time)])]);

const memoryDetails = (group, time) => [element('b', `${group.title} at ${timeText(time)}`),
                                        definitions(memoryRows(group, time))];
