// The verdict, what must be known before trusting it, and the advice.

const notice = (kind, ...children) => element(`div.notice.${kind}`, children);
const link = (href, label) => Object.assign(element('a', label), {href});
const tile = (label, figure, note) => element('div.tile', element('span.dim', label),
                                              element('b', figure), element('span.dim', note));

function fatalFailure(process) {
    return process.memory.find(memory => memory.failure?.isFatal);
}

const paceOf = process => rankRows()[process.row].median;
const ranAhead = process => process.steps.total > 0 && paceOf(process) > 1.1 * process.steps.median;

function notices(process) {
    const losses = Object.keys(data.lost).length + data.leftOut.length;
    return [
        data.simulated &&
            notice('warn', 'Simulated: this ran on simgpu, so its device times are not a GPU\'s.'),
        data.isPartial &&
            notice(
                'warn',
                'This page has only some of the run\'s processes. For all, run this in its folder: ',
                element('code', `steptape report ${data.input}`)),
        process.isRunning && notice('warn', 'The job was still running when this page was made.'),
        data.ranks.missing > 0 &&
            notice('bad', `Nothing was recorded of ${plural(data.ranks.missing, 'rank')}; see the `,
                   link('#notes', 'notes'), '.'),
        ranAhead(process) &&
            notice(
                'warn',
                `The host ran ahead, so step times here are only the host's. With its device work, a median step took ${
                    timeText(paceOf(process))}.`),
        losses > 0 &&
            notice('warn', 'Some records are missing; see the ', link('#notes', 'notes'), '.'),
        process.failure && !fatalFailure(process) && notice('bad', process.failure),
        data.ranks.isAlarming &&
            notice('bad', linesOf(data.ranks.verdict)[0], ' ', link('#ranks', 'Ranks')),
    ];
}

function headline(process) {
    const memory = fatalFailure(process);
    if (!memory)
        return element('h1', process.verdict);
    const {requested, by, moment, cause} = memory.failure;
    return [
        element('h1', `Out of memory on ${memory.device}, ${moment}.`),
        notice('bad', element('p', `${bytesText(requested)} was requested by `, nameOf(by)),
               element('p', linesOf(cause).join(' '), ' ', link('#memory', 'Who held it'))),
        element('p.dim', process.verdict),
    ];
}

function tiles({steps, splits: [split], memory, length}) {
    const timed = steps.slowest.slice(steps.hasSetUp ? 1 : 0), slowest = largest(timed);
    const [fullest] = [...memory].sort((a, b) => b.highest - a.highest);
    return element(
        'div.tiles',
        steps.total ? tile('Median step', timeText(steps.median), plural(steps.total, 'step'))
                    : tile('Recording', timeText(length), 'no steps'),
        timed.length > 1 && tile('Slowest step', timeText(slowest),
                                 `step ${steps.slowestStep[steps.slowest.lastIndexOf(slowest)]}`),
        split && tile(`${split.device} computes`, percentText(split.parts[0].sum, split.wall),
                      'of wall time'),
        fullest && tile(`${fullest.device} peak memory`, bytesText(fullest.highest),
                        !fullest.hasTotals ? 'above the start of the trace'
                        : fullest.highestReserved === null
                            ? 'allocated'
                            : `${bytesText(fullest.highestReserved)} reserved`));
}

function findingCard(finding, index, process) {
    const isMemory = finding.saving_ns === null;
    const saving = isMemory ? bytesText(finding.saving_bytes) : timeText(finding.saving_ns);
    const whole = isMemory ? 'the peak' : process.steps.total ? 'a step' : 'the recording';
    const place = data.advice.places[index];
    return element(
        'div.finding',
        element('p', element('b', finding.title),
                `: could save up to ${saving}, ${percentText(finding.share, 1)} of ${whole}`),
        element('p.dim', finding.evidence),
        place && element('p.dim', 'Place: ', nameOf(place, 200)), element('p', finding.remedy));
}

function advice(process) {
    if (data.isOfTfprof)
        return element('p', 'For tfprof\'s checks, run ', command('advise', process));
    return [
        data.advice.findings.map((finding, index) => findingCard(finding, index, process)),
        paragraphs(data.advice.notes, 'p.dim'),
    ];
}

function overviewSection(process) {
    const devices = [...new Set(process.devices)].join(', ');
    return section('verdict', null, null, notices(process),
                   element('p.dim', linesOf(process.heading)[0], devices && ` · ${devices}`),
                   headline(process), tiles(process),
                   heading(data.ranks.rows.length > 1 ? 'Advice for the whole run' : 'Advice'),
                   advice(process));
}
