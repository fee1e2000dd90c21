// Shows memory over the run and through a step, and who held it at a chosen moment.

const MOST_PEAK_POINTS = 500;

// Returns the failure and the peak, as marks for a chart.
function landmarks(memory) {
    return [
        memory.failure && {
            ...memory.failure,
            label: memory.failure.isFatal ? 'out of memory' : 'failed request',
            colour: 'bad'
        },
        memory.peak && {...memory.peak, label: 'peak', colour: 'text'},
    ].filter(Boolean);
}

// Evaluations and saves lie between two steps.
const placeInRun = mark => mark.step ?? (mark.afterStep ?? -1) + 0.5;

function peaksConfig(peaks, buckets) {
    const line = (label, name, more) => ({
        label,
        borderColor: colour(name),
        backgroundColor: colour(name),
        borderWidth: 2,
        pointRadius: buckets.length < 40 ? 2 : 0,
        data: buckets.map(bucket => ({x: bucket.x, y: largest(bucket.of(peaks[label]))}))
                  .map(({x, y}) => ({x, y: y === UNKNOWN ? null : y})),
        ...more,
    });
    const callbacks = {
        title: ([item]) => `${buckets[item.dataIndex]?.title ?? 'After the last step'}: highest`,
        label: ({dataset, raw}) => ` ${bytesText(raw.y)} ${dataset.label}`,
    };
    return {
        type: 'line',
        data:
            {datasets: [line('allocated', 'blue'), line('reserved', 'grey', {borderDash: [5, 3]})]},
        options: {
            interaction: {mode: 'index', intersect: false},
            scales: {y: amountAxis(bytesTick, {grace: '4%'})},
            plugins: {tooltip: {callbacks, filter: ({raw}) => raw.y !== null}},
        },
    };
}

function peaksChart({steps}, memory, onStep) {
    const peaks = steps.peaks[memory.device];
    if (steps.total < 2 || !peaks || largest(peaks.allocated) === UNKNOWN)
        return null;
    const marks =
        landmarks(memory).map(mark => ({...mark, x: placeInRun(mark), y: mark.allocated}));
    const box =
        chartBox('div.chart.low', 'Peak memory of each step', {onClick: onStep, onZoom: draw});
    function draw(low = steps.first[0],
                  high = largest([steps.last.at(-1), ...marks.map(mark => mark.x)])) {
        const config = peaksConfig(peaks, stepBuckets(steps, low, high, MOST_PEAK_POINTS));
        const visible = marks.filter(mark => mark.x >= low - 0.5 && mark.x <= high + 0.5);
        config.options.scales.y.suggestedMax = largest([0, ...visible.map(mark => mark.y)]);
        const unfinished = visible.filter(mark => mark.x > steps.last.at(-1));
        if (unfinished.length)
            config.data.datasets[0].data.push(
                {x: unfinished[0].x, y: largest(unfinished.map(mark => mark.y))});
        config.options.scales.x = stepAxis(Math.round(low), Math.round(high));
        box.draw(config, marks);
    }
    const key = legend([
        {label: 'allocated', colour: 'blue'},
        ...largest(peaks.reserved) > 0 ? [{label: 'reserved', colour: 'grey'}] : []
    ]);
    return {draw, content: [heading('Over the run: the peak of each step', box.reset), box, key]};
}

// `colourOf` gives a holder's colour in the chart.
function holderList(title, allocated, rows, colourOf, ...notes) {
    const prefix = sharedPrefix(rows.map(row => row.name));
    const named = row => [colourOf && swatch(colourOf(row.name.replace(/ x\d+$/, ''))),
                          nameOf(prefix.brief(row.name))];
    const file = ({source, stack}) =>
        Object.assign(element('span.name', source), {title: stack ?? ''});
    const columns = [
        {title: 'Bytes', value: row => row.bytes, format: bytesText},
        {title: 'Share', value: row => row.bytes, format: bytes => percentText(bytes, allocated)},
        {title: 'Holder', wide: true, value: row => row.name, show: named},
        rows.some(row => row.source) && {title: 'Source', value: row => row.source, show: file},
    ].filter(Boolean);
    const list = table(columns, rows.filter(row => row.bytes), {sortBy: 0, page: 10});
    const head = heading(`${title}: ${bytesText(allocated)}`, searchBox(list.search));
    return [head, notes, list, prefix.note];
}

// Shows the folded rows, and has a button for the others.
function foldingList(title, allocated, rows, folded, colourOf, ...notes) {
    const list = element('div'), unfold = unfoldButton(draw);
    unfold.hidden = folded.length >= rows.filter(row => row.bytes).length;
    function draw(isUnfolded) {
        const shown = isUnfolded || unfold.hidden ? rows : folded;
        return fill(list, holderList(title, allocated, shown, colourOf, notes, unfold));
    }
    return draw(false);
}

// A snapshot names the module that owns a block, so its names may differ from the chart's.
function snapshotHolders(snapshot) {
    const rowsOf = ({
        holders,
        unlisted
    }) => [...holders,
           {name: '(smaller holders)', source: '', bytes: unlisted},
           {name: '(allocation not recorded)', source: '', bytes: snapshot.unattributed},
    ];
    const sums = snapshot.kinds.map(kind => `${kind.name} ${bytesText(kind.bytes)}`).join(', ');
    const kinds = snapshot.kinds.some(kind => kind.name !== 'unknown') &&
                  element('p.dim', `By kind: ${sums}.`);
    const tensors = snapshot.tensors.length > 0 &&
                    element('p.dim', `Largest tensors: ${snapshot.tensors.join(', ')}.`);
    const request = 'requested' in snapshot &&
                    element('p', `${bytesText(snapshot.requested)} was requested by `,
                            nameOf(snapshot.by), '. ', linesOf(snapshot.cause).join(' '));
    const title = 'requested' in snapshot ? 'Held when the request failed' : 'Held at the peak';
    const folded = rowsOf(snapshot.folded).filter(row => row.bytes);
    return foldingList(`${title}, ${snapshot.moment}`, snapshot.allocated, rowsOf(snapshot), folded,
                       null, request, kinds, tensors);
}

function momentHolders(process, course, moment, colourOf) {
    const rows = [...heldAt(course, moment)].map(([holder, bytes]) =>
                                                     ({name: process.names[holder], bytes}));
    const allocated = course.allocated[moment];
    rows.push({
        name: '(smaller holders, or allocation not recorded)',
        bytes: allocated - sum(rows.map(row => row.bytes))
    });
    const when = course.hasTimes ? `${timeText(course.times[moment])} into` : 'at that point of';
    const title = `Held ${when} ${courseName(process, course)}`;
    return foldingList(title, allocated, rows, foldedBytes(rows), colourOf);
}

const courseName = (process, course) =>
    process.steps.total ? `step ${course.step}` : 'the recording';

function courseChart(process, memory, course, holders) {
    let grouping = bestGrouping(course, process.names), range = [], series = [], chosen = [];
    const marks = landmarks(memory)
                      .filter(mark => mark.at !== null && mark.step === course.step)
                      .map(mark => ({...mark, x: mark.at, y: mark.allocated}));
    const key = element('div');
    const colourOf = name =>
        series.find(each => each.label === GROUPINGS[grouping].of(name))?.colour ?? 'pale';
    const box = chartBox('div.chart', 'Memory through a step, by holder', {
        onClick(time, slack) {
            const mark = marks.find(each => Math.abs(each.x - time) <= slack),
                  moment = momentAt(course, time);
            chosen = mark ? [] : [{x: time, colour: 'text'}];
            box.mark([...marks, ...chosen]);
            fill(holders,
                 mark ? snapshotHolders(mark) : momentHolders(process, course, moment, colourOf));
        },
        onZoom(...zoomed) {
            range = zoomed;
            draw();
        },
    });
    function draw(index = grouping) {
        grouping = index;
        series = courseSeries(course, process.names.map(GROUPINGS[grouping].of));
        box.draw(courseConfig(course, series, range.length ? range : eventfulRange(course, marks)),
                 [...marks, ...chosen]);
        fill(key, legend(series.map(each => ({...each, label: nameOf(each.label, 70)}))));
    }
    const caption = element('p.dim',
                            course.isPartial &&
                                'This step is too large to keep whole, so this is its last part. ',
                            !memory.hasTotals && 'Bytes are counted from the start of the trace. ',
                            'Click to see who held what at that moment. Drag to zoom.');
    return {
        draw,
        controls:
            [box.reset, choice('Stack by', GROUPINGS.map(each => each.label), draw, grouping)],
        content: [box, key, caption]
    };
}

const MEMORY_PART_COLOURS = {
    tensors_bytes: 'blue',
    cached_bytes: 'pale',
    libraries_bytes: 'purple',
    context_bytes: 'amber',
    other_processes_bytes: 'red',
    context_and_others_bytes: 'grey',
};

// Shows the parts of nvidia-smi's figure, at a fatal failure or else at the fullest reading.
function wholeGpu({failure, peak}) {
    const whole = (failure?.isFatal && failure.wholeGpu) || peak?.wholeGpu;
    if (!whole)
        return null;
    const items = whole.parts.map(part => ({...part, colour: MEMORY_PART_COLOURS[part.key]}));
    return [
        heading(`As nvidia-smi sees it, ${whole.moment}: ${bytesText(whole.used)}`),
        stack(items, whole.used, bytesText),
        legend(items.map(item => ({...item, label: `${bytesText(item.value)} ${item.label}`}))),
    ];
}

function deviceMemory(process, memory) {
    const {courses} = memory, marks = landmarks(memory);
    const holders = element('div.holders'), inStep = element('div.course');

    function showCourse(index, mark) {
        const course = courses[index];
        mark ??= marks.find(each => each.step === course?.step);
        if (course) {
            const chart = courseChart(process, memory, course, holders);
            fill(inStep,
                 heading(`Through ${courseName(process, course)}`, chart.controls,
                         choice('Step', courses.map(each => String(each.step)), showCourse, index)),
                 chart.content);
            chart.draw();
        }
        fill(holders, mark ? snapshotHolders(mark)
                           : course && momentHolders(process, course, highestMoment(course), null));
    }

    function showNearest(step, mark) {
        const distances = courses.map(course => -Math.abs(course.step - step));
        showCourse(distances.indexOf(largest(distances)), mark);
    }

    // The nearest chart is then that of the job's exit, which would pass for the evaluation's.
    function showBetweenSteps(mark) {
        const note = `The mark "${mark.label}" lies between two steps, as in an evaluation. ` +
                     'Only steps have a chart of their own; click one above.';
        fill(inStep, paragraphs(note));
        fill(holders, snapshotHolders(mark));
    }

    const showMark = mark => mark?.step === null && memory.failure?.isFatal && overRun
                                 ? showBetweenSteps(mark)
                                 : showNearest(mark ? placeInRun(mark) : 0, mark);
    const overRun = peaksChart(process, memory, step => showNearest(step));
    const shortcuts = marks.map(mark => button(`Go to ${mark.label}`, () => showMark(mark)));
    return {
        controls: shortcuts,
        content:
            [paragraphs(memory.headlines), overRun?.content, inStep, holders, wholeGpu(memory)],
        draw() {
            overRun?.draw();
            showMark(memory.failure?.isFatal ? marks[0] : marks.at(-1));
        },
    };
}

function memorySection(process) {
    const weight = memory => memory.failure?.isFatal ? Infinity : memory.highest;
    const weights = process.memory.map(weight), first = weights.indexOf(largest(weights));
    if (!process.memory.length)
        return null;
    const controls = element('span.bar'), content = element('div');
    function draw(index = first) {
        const view = deviceMemory(process, process.memory[index]);
        fill(controls, view.controls);
        fill(content, view.content);
        view.draw();
    }
    const devices = choice('Device', process.memory.map(memory => memory.device), draw, first);
    return Object.assign(section('memory', 'Memory', [controls, devices], content), {draw});
}
