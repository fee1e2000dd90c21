// Puts the sections on the page, again whenever the process or the theme changes.

const NAVIGATION = {
    verdict: 'Verdict',
    ending: 'Ending',
    time: 'Time',
    timeline: 'Timeline',
    efficiency: 'Efficiency',
    memory: 'Memory',
    health: 'Health',
    tables: 'Tables',
    ranks: 'Ranks',
    bandwidth: 'Bandwidth',
    notes: 'Notes'
};
// By the kind of the top finding: the sections that come right after the verdict.
const LEADS = {
    out_of_memory: ['memory'],
    growth: ['memory'],
    uncollected_garbage: ['memory'],
    undonated_state: ['memory'],
    crash: ['ending', 'timeline'],
    device_error: ['ending', 'timeline'],
    hang: ['ranks', 'ending', 'timeline'],
    straggler: ['ranks', 'timeline'],
    imbalance: ['ranks', 'timeline'],
    exposed_communication: ['time', 'timeline', 'ranks', 'bandwidth'],
    throttling: ['health'],
    shared_gpu: ['health'],
    hardware_fault: ['health'],
};
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
let isDark = prefersDark.matches, chosenProcess = 0;

function chooseProcess(index) {
    chosenProcess = index;
    drawPage();
}

function chooseTheme(wantsDark) {
    isDark = wantsDark;
    const position = scrollY;
    drawPage();
    scrollTo(0, position);
}

function inOrderOfImportance(sections) {
    const {findings: [top], bound} = data.advice;
    const lead = ['verdict', ...LEADS[top?.kind] ?? (bound === 'gpu' ? ['efficiency'] : [])];
    const place = ({id}) => lead.includes(id) ? lead.indexOf(id) : lead.length;
    return sections.filter(Boolean).sort((a, b) => place(a) - place(b));
}

function openMoment(moment) {
    if ((moment.process ?? chosenProcess) !== chosenProcess)
        chooseProcess(moment.process);
    const timeline = document.getElementById('timeline');
    timeline.open(moment).then(() => timeline.scrollIntoView());
}

function drawPage() {
    document.documentElement.classList.toggle('dark', isDark);
    prepareCharts();
    const process = data.processes[chosenProcess], timeline = document.getElementById('timeline');
    const sections = inOrderOfImportance([
        overviewSection(process, openMoment),
        timeSection(process),
        timeline?.process === process ? timeline : timelineSection(process),
        efficiencySection(process),
        memorySection(process),
        healthSection(process),
        figuresSection(process),
        ranksSection(chooseProcess),
        bandwidthSection(),
        endingSection(process),
        notesSection(process),
    ]);
    fill(document.querySelector('main'), sections);
    sections.forEach(each => each.draw?.());
    fill(document.querySelector('nav'), sections.map(({id}) => link(`#${id}`, NAVIGATION[id])));
    fill(document.getElementById('controls'),
         choice('Showing', data.processes.map(({row}) => data.ranks.rows[row][0]), chooseProcess,
                chosenProcess),
         button(isDark ? 'Light' : 'Dark', () => chooseTheme(!isDark)));
}

const shortTitle = fileName(data.title.replace(/\/+$/, ''));
document.title = `${shortTitle} · steptape`;
Object.assign(document.getElementById('title'), {textContent: shortTitle, title: data.title});
prefersDark.onchange = () => chooseTheme(prefersDark.matches);
drawFooter();
drawPage();
