// Shows the tables of nodes, modules and kernels.

const FIGURE_TABLES = [
    {key: 'nodes', label: 'Nodes', title: 'Node', view: 'scope'},
    {
        key: 'modules',
        label: 'Modules',
        title: 'Module or scope, with all that is in it',
        view: 'scope'
    },
    {key: 'kernels', label: 'Kernels', title: 'Kernel, copy or memset', view: 'kernel'},
];

function figureTable({key, title}, {device, host, rows}) {
    const at = index => row => row[index], isKernels = key === 'kernels';
    const columns = [
        device && {title: 'Device', value: at(1), format: timeText},
        device && {title: 'Share', value: at(1), format: time => percentText(time, device)},
        !isKernels && {title: 'Host', value: at(2), format: timeText},
        !isKernels && !device &&
            {title: 'Share', value: at(2), format: time => percentText(time, host)},
        {title: 'Runs', value: at(3), format: runs => runs ? countText(runs) : '<1'},
        rows.some(at(4)) && {title: 'Requested', value: at(4), format: bytesText},
        {title, wide: true, value: at(0), show: row => nameOf(row[0], 110)},
    ];
    return table(columns.filter(Boolean), rows, {sortBy: 0});
}

function figuresSection(process) {
    const kinds = FIGURE_TABLES.filter(({key}) => process.tables[key].rows.length);
    if (!kinds.length)
        return null;
    let shown = null;
    const content = element('div'), search = searchBox(text => shown.search(text));
    const tabs = kinds.map(kind => button(kind.label, () => show(kind)));
    function show(kind) {
        const figures = process.tables[kind.key];
        tabs.forEach((tab, index) => tab.ariaPressed = kinds[index] === kind);
        shown = figureTable(kind, figures);
        shown.search(search.value);
        fill(content, shown,
             figures.unlisted > 0 &&
                 element('p.dim',
                         `${plural(figures.unlisted, 'smaller row')} did not fit in this page: `,
                         command(`show ${kind.view}`, process)));
    }
    show(kinds[0]);
    const {steps} = process.tables;
    return section('tables', 'Nodes, modules and kernels', [tabs, search],
                   element('p.dim', `Sums of durations, ${
                                        steps ? `mean of ${plural(steps, 'step')}`
                                              : 'over the whole recording'}.`),
                   content);
}
