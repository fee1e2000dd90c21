// Shows the steps that were kept in full, each as strips of host and device activity.

const FIRST_KEPT_STEPS = 5;
const LANE_COLOURS = {
    ops: 'blue',
    waits: 'pink',
    compute: 'green',
    communication: 'purple',
    copies: 'teal'
};
const STRIP_HEIGHT = 14;

function strip(process, step, lane) {
    const canvas = Object.assign(element('canvas'), {width: step.cellCount, height: STRIP_HEIGHT});
    const context = canvas.getContext('2d'), cells = new Map();
    context.fillStyle = colour(LANE_COLOURS[lane.kind]);
    for (let at = 0; at < lane.cells.length; at += 3) {
        const [cell, percent, name] = lane.cells.slice(at, at + 3);
        const height = Math.max(1, Math.round(STRIP_HEIGHT * percent / 100));
        context.fillRect(cell, STRIP_HEIGHT - height, 1, height);
        cells.set(cell,
                  `${percent || '<1'}% busy, longest in ${shortened(process.names[name], 200)}`);
    }
    canvas.onpointermove = ({offsetX}) => {
        const cell = Math.floor(offsetX / canvas.clientWidth * step.cellCount);
        canvas.title = `At ${timeText(cell * step.cellTime)}: ${cells.get(cell) ?? 'nothing'}`;
    };
    return element('div.lane', element('span', `${lane.device} ${lane.kind}`), canvas,
                   element('span.number', timeText(lane.busy)));
}

// A step can be among the slowest few, or the fullest finished one, and still be unremarkable.
function mainReasons(process, {step, reasons}) {
    const hasPeak = process.memory.some(memory => memory.peak?.step === step);
    const isSlow = !reasons.includes('slowest') && !reasons.includes('typical');
    const minor = ['first', 'recent', !isSlow && 'slow', !hasPeak && 'peak_memory'];
    const main = reasons.filter(reason => !minor.includes(reason));
    return main.length ? main : reasons.slice(0, 1);
}

function keptStep(process, step) {
    const hasSteps = process.steps.total > 0;
    const title = step.isStep ? `Step ${step.step}`
                  : hasSteps ? 'After the last step'
                             : 'The whole recording';
    const drawn = step.cellTime * step.cellCount;
    const timeline =
        step.timeline ? element('span', 'Timeline: ', element('code', step.timeline))
                      : command(`timeline --step ${step.step} -o step-${step.step}.json`, process);
    return element(
        'div.kept',
        element('div.bar', element('b', title), timeText(step.length),
                drawn > 1.02 * step.length + step.cellCount &&
                    element('span.dim', `its device work ends after ${timeText(drawn)}`),
                process.steps.total > 1 &&
                    mainReasons(process, step)
                        .map(reason => element('span.tag', reason === 'slow'
                                                               ? 'among the slowest'
                                                               : reason.replaceAll('_', ' '))),
                step.isPartial && element('span.tag.bad', 'last part only'), timeline),
        step.lanes.map(lane => strip(process, step, lane)));
}

function keptSection(process) {
    const {steps, unlisted} = process.kept;
    if (!steps.length)
        return null;
    const list =
        element('div', steps.slice(0, FIRST_KEPT_STEPS).map(step => keptStep(process, step)));
    const more =
        steps.length > FIRST_KEPT_STEPS &&
        button(`Show ${steps.length - FIRST_KEPT_STEPS} more`, () => {
            list.append(...steps.slice(FIRST_KEPT_STEPS).map(step => keptStep(process, step)));
            more.remove();
        });
    return section(
        'kept', 'Kept steps', null,
        element(
            'p.dim',
            'Each step has its own scale. Height is how busy that moment was, and the figure is busy time. Timelines open in ui.perfetto.dev.',
            data.isInRunFolder && ' Commands are for the run folder.'),
        list, more,
        unlisted > 0 &&
            element('p.dim', `${plural(unlisted, 'more step')} did not fit in this page.`));
}
