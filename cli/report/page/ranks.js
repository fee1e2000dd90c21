// Shows the ranks side by side.

// Each row has the keys of a rank in `steptape ranks --json`.
function rankRows() {
    return data.ranks.rows.map(
        ([name, state, values, parts], index) => ({
            ...Object.fromEntries(data.ranks.keys.map((key, at) => [key, values[at] ?? UNKNOWN])),
            index,
            name,
            state,
            parts,
        }));
}

// The rows are the `bandwidths` of `steptape ranks --json`.
function bandwidthSection() {
    if (!data.ranks.bandwidths.length)
        return null;
    const rate = bytes => `${bytesText(bytes)}/s`;
    const columns = [
        {title: 'Collective', value: row => row.collective},
        {title: 'Group', value: row => row.group ?? '?'},
        {title: 'Ranks', value: row => row.group_size ?? UNKNOWN, format: ifKnown(countText)},
        {title: 'Count', value: row => row.count, format: countText},
        {title: 'Mean size', value: row => row.mean_bytes, format: bytesText},
        {title: 'Total time', value: row => row.transfer_ns, format: timeText},
        {title: 'Algorithm', value: row => row.algorithm_bytes_per_second, format: rate},
        {title: 'Bus bandwidth', value: row => row.bus_bytes_per_second, format: rate},
    ];
    return section('bandwidth', 'Bandwidth of collectives', null,
                   table(columns, data.ranks.bandwidths, {page: 8}),
                   paragraphs(data.ranks.bandwidth_note, 'p.dim'));
}

function ranksSection(onChoose) {
    const rows = rankRows();
    if (rows.length < 2)
        return null;
    const longest = largest(rows.map(row => sum(row.parts)));
    const figure = (title, key, format) => rows.some(row => row[key] !== UNKNOWN) &&
                                           {title, value: row => row[key], format: ifKnown(format)};
    function name(row) {
        const shown = data.processes.findIndex(process => process.row === row.index);
        const label = shown < 0 ? row.name : action(row.name, () => {
            onChoose(shown);
            scrollTo(0, 0);
        });
        return [label, ' ', row.state && element('span.tag.bad', row.state)];
    }
    const columns = [
        {title: 'Process', value: row => `${row.name} ${row.state}`, show: name},
        new Set(rows.map(row => row.host)).size > 1 &&
            {title: 'Host', value: row => ifKnown(String)(row.host)},
        longest > 0 && {
            title: 'Mean step',
            wide: true,
            show: row => stack(categoryItems(row.parts), longest, timeText)
        },
        figure('Steps', 'steps', countText),
        figure('Median step', 'median_step_ns', timeText),
        figure('MFU', 'mfu', shareText),
        figure('FLOP/s', 'flops_per_second', flopRateText),
        figure('Peak memory', 'peak_allocated_bytes', bytesText),
        figure('Waiting', 'waiting_ns_per_step', timeText),
        figure('Transfer', 'transfer_ns_per_step', timeText),
        rows.some(row => row.collectives) && figure('Last', 'arrived_last', countText),
        figure('Waited for', 'waited_for_ns_per_step', timeText),
    ].filter(Boolean);
    const page = 16, isMatched = columns.at(-1).title === 'Waited for';
    const list = table(columns, rows,
                       {page, sortBy: rows.length > page && isMatched ? columns.length - 1 : null});
    const used = categoryItems(data.categories).filter((_, at) => rows.some(row => row.parts[at]));
    return section(
        'ranks', 'Ranks', searchBox(list.search), paragraphs(data.ranks.verdict), list,
        legend(used),
        isMatched &&
            element(
                'p.dim',
                '"Waiting" is how long a rank waits in a mean step for the last one to arrive at collectives. "Waited for" is how long the others wait for it, and "Last" is how often it arrives last.'),
        rows.length > data.processes.length &&
            element('p.dim', 'Linked ranks are in this page in full. For another: ',
                    element('code', `steptape report --rank N ${data.input}`)));
}
