// Finds the moment that shows a finding, and takes a timeline there.

// By the kind of a moment: what it is, and the categories of the slices that it can be.
const MOMENTS = {
    step: {words: 'This shows in the whole step, and at no single moment.'},
    lost_time:
        {words: 'Marked: a stretch in which the GPU loses time to this.', slices: /^lost_time$/},
    work: {words: 'Marked: the longest kernel of the op that it names.', slices: /^stream_(?!all)/},
    op: {words: 'Marked: the longest call of the op that it names.', slices: /^(op|range)$/},
    allocation: {words: 'Marked: an allocation by the op that it names.', slices: /^op$/},
    failed_request: {words: 'Marked: the request that failed.', slices: /^op$/},
    suspect: {words: 'Marked: the launch that it suspects.', slices: /^call$/},
    suspects: {words: 'Marked: the stretch in which the suspects were launched.'},
    last_op: {
        words: 'Marked: the end of the last op. The exception and Python\'s exit came after it.',
        slices: /^(op|range)$/
    },
    end: {
        words: 'Marked: where the job was when it was last seen.',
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
    if (FINDINGS_OF_RANKS.includes(data.advice.findings[finding].kind))
        return ranks?.wait && {...ranks.wait, finding, shown: ranks};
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

// The kernel that waits is chosen, but it is the late rank's host that shows the cause.
function showLateRank(view, waiting) {
    const {drawing} = view.scene;
    const late =
        drawing.flowsOf(waiting).find(({name, to}) => name === 'collective' && to === waiting);
    const [rank] = drawing.laneOf(late?.from ?? waiting).group.title.match(/^rank \d+ /);
    view.choose(waiting);
    for (const group of drawing.groups.filter(({title}) => title.startsWith(rank)).reverse())
        group.lanes.length && view.scrollTo(group.lanes.at(-1));
}

function showMoment(view, moment) {
    const {drawing} = view.scene, slice = sliceOfMoment(drawing, moment);
    if (moment.kind === 'step')
        return;
    if (slice !== undefined)
        moment.kind === 'wait' ? showLateRank(view, slice) : view.reveal(slice);
    const reach = Math.max(slice === undefined ? 0 : moment.start - drawing.start[slice], 50_000);
    view.scene.moment = moment;
    moment.end > moment.start ? view.frameTimes(moment.start, moment.end)
                              : view.frameTimes(moment.start - reach, moment.start + reach);
}
