// The timeline's section: the choice of a step, its notes, and the moments that show findings.

// By the kind of a moment: what it is, and the categories of the slices that it can be.
const MOMENTS = {
    step: {words: 'This shows in the whole step, and at no single moment.'},
    lost_time:
        {words: 'Marked: a stretch in which the GPU loses time to this.', slices: /^lost_time$/},
    work: {words: 'Marked: the longest kernel of the op that it names.', slices: /^stream_(?!all)/},
    op: {words: 'Marked: the longest call of the op that it names.', slices: /^(op|range)$/},
    allocation: {words: 'Marked: an allocation by the op that it names.', slices: /^op$/},
    failed_request: {words: 'Marked: the request that failed.', slices: /^op$/},
    suspect: {words: 'Marked: the launch of the first suspect.', slices: /^call$/},
    end: {
        words: 'Marked: the last thing that the job did.',
        slices: /^(op|range|call|python_sample)$/
    },
    wait: {
        words: 'Marked: the longest wait for another rank in this step.',
        slices: /^stream_kernel$/
    },
};
const FINDINGS_OF_RANKS = ['straggler', 'imbalance'];

// Returns where a finding can be seen, or nothing if no drawn step has it. `process` is an index.
function momentOf(finding) {
    const ranks = data.ranksTimeline;
    if (FINDINGS_OF_RANKS.includes(data.advice.findings[finding].kind) && ranks?.wait)
        return {...ranks.wait, finding, shown: ranks};
    for (const [process, {kept}] of data.processes.entries()) {
        const moment = kept.moments.find(each => each.finding === finding);
        const shown = kept.steps.find(({step, drawing}) => drawing && step === moment?.step);
        if (shown)
            return {...moment, process, shown};
    }
}

// It is the slice that fills the moment. For an instant it is the innermost one there, or else the
// last before it.
function sliceOfMoment(drawing, {kind, start, end}) {
    const all = drawing.where(slice => drawing.start[slice] <= start &&
                                       MOMENTS[kind].slices?.test(drawing.categoryOf(slice)));
    if (end > start)
        return all.find(
            slice => drawing.start[slice] === start &&
                     (kind === 'wait' ? drawing.end[slice] > end : drawing.end[slice] === end));
    const reach = slice => Math.min(drawing.end[slice], start);
    return all.sort((a, b) =>
                        reach(b) - reach(a) || drawing.start[b] - drawing.start[a] || b - a)[0];
}

function showMoment(view, moment) {
    const {drawing} = view.scene, slice = sliceOfMoment(drawing, moment);
    if (moment.kind === 'step')
        return;
    if (slice !== undefined)
        view.reveal(slice);
    const reach = Math.max(slice === undefined ? 0 : moment.start - drawing.start[slice], 50_000);
    view.scene.moment = moment;
    moment.end > moment.start ? view.frameTimes(moment.start, moment.end)
                              : view.frameTimes(moment.start - reach, moment.start + reach);
}

// A step can be among the slowest few, or the fullest finished one, and still be unremarkable.
function mainReasons(process, {step, reasons}) {
    const hasPeak = process.memory.some(memory => memory.peak?.step === step);
    const isSlow = !reasons.includes('slowest') && !reasons.includes('typical');
    const minor = ['first', 'recent', !isSlow && 'slow', !hasPeak && 'peak_memory'];
    return reasons.filter(reason => !minor.includes(reason))
        .map(reason => reason === 'slow' ? 'among the slowest' : reason.replaceAll('_', ' '));
}

function shownName(process, shown) {
    if (shown === data.ranksTimeline) {
        const step = shown.step === null ? 'the last step of each' : `step ${shown.step}`;
        return `${shown.ranks} ranks together, ${step}`;
    }
    const title = shown.isStep ? `Step ${shown.step}`
                  : process.steps.total ? 'After the last step'
                                        : 'The whole recording';
    const reasons = shown.isStep && process.steps.total > 1 ? mainReasons(process, shown) : [];
    return [title, timeText(shown.length), ...reasons].join(', ');
}

function shownNotes(process, shown) {
    const {drawing, step, timeline} = shown, isOfRanks = shown === data.ranksTimeline;
    const words = `timeline${step === null ? '' : ` --step ${step}`} -o step${step ?? ''}.json`;
    return [
        !drawing && 'This step did not fit in the page. ',
        drawing?.joinedBelow > 0 && `To fit in the page, neighbouring slices under ${
                                        timeText(drawing.joinedBelow)} are drawn as one. `,
        shown.isPartial && 'The step is too large to keep whole, so this is its last part. ',
        shown.lacksOps && 'Its ops were not recorded, to keep the overhead low. ',
        shown.lacksKernels &&
            'Some of its kernels have no record, so an empty stream may have been busy. ',
        isOfRanks && `Click a host or a GPU to open its tracks. ${shown.clocks} `,
        'For ui.perfetto.dev: ',
        element('code', timeline ?? `steptape ${words} ${isOfRanks ? data.input : process.input}`),
        data.isInRunFolder && ' in the run folder.',
    ];
}

function searchControls(viewOf) {
    const count = element('span.dim.count');
    const move = direction => {
        const view = viewOf();
        if (view?.found.length)
            fill(count,
                 `${countText(view.goToMatch(direction))} of ${countText(view.found.length)}`);
    };
    const box = searchBox(query => {
        const found = viewOf()?.search(query) ?? 0;
        fill(count, query.trim() && `${countText(found)} found`);
        arrows.forEach(arrow => arrow.hidden = !found);
    });
    const arrows = [button('Previous', () => move(-1)), button('Next', () => move(1))];
    box.placeholder = 'Search ops and kernels';
    box.addEventListener('keydown',
                         ({key, shiftKey}) => key === 'Enter' && move(shiftKey ? -1 : 1));
    box.oninput();
    return {controls: [count, arrows, box], refresh: box.oninput};
}

// The section has `open(moment)`. It starts with the whole step that shows the top finding.
function timelineSection(process) {
    const {steps, unlisted} = process.kept;
    const choices = [data.ranksTimeline, ...steps].filter(Boolean);
    if (!choices.length)
        return null;
    let view = null, latest = null;
    const [picker, caption, content, notes] =
        ['span', 'div', 'div', 'p.dim'].map(kind => element(kind));
    const search = searchControls(() => view);

    async function show(shown, moment) {
        const names = choices.map(each => shownName(process, each)), request = latest = {};
        fill(picker,
             choice('Show', names, index => show(choices[index]), choices.indexOf(shown)) ?? names);
        content.ariaBusy = true;
        const drawing = shown.drawing && await Drawing.unpack(shown.drawing);
        if (request !== latest)
            return;
        // With their groups closed, all ranks are in view at once.
        view = drawing && new TimelineView(drawing, shown !== data.ranksTimeline);
        fill(content, view?.element);
        fill(notes, shownNotes(process, shown));
        fill(caption, moment && element('p.moment',
                                        element('b', data.advice.findings[moment.finding].headline),
                                        ' ', MOMENTS[moment.kind].words));
        view?.showAll();
        search.refresh();
        if (moment)
            showMoment(view, moment);
        content.ariaBusy = false;
    }

    const zoom = [
        button('Zoom in', () => view?.zoom(0.5)), button('Zoom out', () => view?.zoom(2)),
        button('Whole step', () => view?.showAll())
    ];
    const made = section(
        'timeline', 'Timeline', [picker, zoom, search.controls], caption, content,
        legend(Object.values(SLICE_KINDS)),
        element(
            'p.dim',
            'Drag to pan. To zoom, drag along the axis, hold Ctrl and scroll, or press W and S. Double-click a slice to fill the view with it.'),
        notes,
        unlisted > 0 &&
            element('p.dim', `${plural(unlisted, 'more kept step')} did not fit in this page.`));
    const top = data.advice.findings.length ? momentOf(0)?.shown : null;
    // One who has chosen another process wants to see that one.
    const usual = process === data.processes[0] ? choices[0] : steps[0] ?? choices[0];
    return Object.assign(made, {
        draw: () => show(steps.includes(top) ? top : usual),
        open: moment => show(moment.shown, moment),
    });
}
