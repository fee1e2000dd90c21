// Shows the verdict, what must be known before trusting it, and the advice.

const notice = (kind, ...children) => element(`div.notice.${kind}`, children);
const tile = (label, figure, note) => element('div.tile', element('span.dim', label),
                                              element('b', figure), element('span.dim', note));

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
        losses > 0 &&
            notice('warn', 'Some records are missing; see the ', link('#notes', 'notes'), '.'),
    ];
}

// Shows the job's verdict, and that of the process in view if the two differ.
function headline(process) {
    const {verdict, verdictNotes} = data.advice;
    const failure = process.memory.find(memory => memory.failure?.isFatal)?.failure;
    return [
        element('h1', verdict),
        paragraphs(verdictNotes),
        data.ranks.rows.length > 1 && process.verdict !== verdict &&
            element('p.dim', 'This process alone: ', process.verdict),
        failure && notice('bad',
                          element('p', `${bytesText(failure.requested)} was requested by `,
                                  nameOf(failure.by), `, ${failure.moment}.`),
                          element('p', linesOf(failure.cause).join(' '), ' ',
                                  link('#memory', 'Who held it'))),
    ];
}

function tiles(process) {
    const {steps, memory, run, median_step_ns: median} = process, [split] = splitsOf(process);
    const [fullest] = [...memory].sort((a, b) => b.highest - a.highest);
    const compute = split?.table.find(row => row.category === 'compute');
    return element(
        'div.tiles',
        median !== null
            ? tile('Median step', timeText(median), plural(steps.total, 'step'))
            : run.wall_ns !== null && tile('Recording', timeText(run.wall_ns), 'no steps'),
        process.timed_steps > 1 &&
            tile('Slowest step', timeText(process.slowest_step_ns), `step ${process.slowest_step}`),
        compute && tile(`${split.device} computes`, percentText(compute.share, 1),
                        steps.total ? 'of a step' : 'of the recording'),
        efficiencyTile(process),
        fullest && tile(`${fullest.device} peak memory`, bytesText(fullest.highest),
                        !fullest.hasTotals ? 'above the start of the trace'
                        : fullest.highestReserved === null
                            ? 'allocated'
                            : `${bytesText(fullest.highestReserved)} reserved`));
}

// A GPU's health is read about once a second, so its own charts show it and no step does.
function findingLink({kind}, index, onMoment) {
    if (LEADS[kind]?.[0] === 'health' && data.processes[chosenProcess].health)
        return link('#health', 'Show the GPU\'s readings');
    const moment = momentOf(index);
    if (moment)
        return action('Show in the timeline', () => onMoment(moment));
    const lead = LEADS[kind]?.[0];
    return (lead === 'memory' && data.processes[chosenProcess].memory.length > 0 &&
            link('#memory', 'Show who held the memory')) ||
           (lead === 'ranks' && data.ranks.rows.length > 1 && link('#ranks', 'Compare the ranks'));
}

function findingCard(finding, index, onMoment) {
    const {headline, evidence, place, remedies} = finding;
    // A remedy ends with the top of the ranked list, which is shown below it.
    const remedy = remedies?.length ? finding.remedy.split(remedies[0].action)[0] : finding.remedy;
    return element('div.finding',
                   element('p', element('b', headline), ' ', findingLink(finding, index, onMoment)),
                   element('p.dim', evidence),
                   place && element('p.dim', 'Place: ', nameOf(place, 200)), element('p', remedy),
                   remedyList(finding));
}

function advice(process, onMoment) {
    if (data.isOfTfprof)
        return element('p', 'For tfprof\'s checks, run ', command('advise', process));
    return [
        data.advice.findings.map((finding, index) => findingCard(finding, index, onMoment)),
        paragraphs(data.advice.notes, 'p.dim')
    ];
}

function overviewSection(process, onMoment) {
    const devices = [...new Set(process.devices)].join(', ');
    return section('verdict', null, null, notices(process),
                   element('p.dim', linesOf(process.heading)[0], devices && ` · ${devices}`),
                   headline(process), tiles(process), paragraphs(process.phases, 'p.dim'),
                   heading(data.ranks.rows.length > 1 ? 'Advice for the whole run' : 'Advice'),
                   advice(process, onMoment));
}
