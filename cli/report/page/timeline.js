// The timeline's section: the choice of a step, its controls and its notes.

const REASON_WORDS = {
    slow: 'among the slowest',
    new_sequence: 'ops in a new order'
};

// A step can be among the slowest few, or the fullest finished one, and still be unremarkable.
function mainReasons(process, {step, reasons}) {
    const hasPeak = process.memory.some(memory => memory.peak?.step === step);
    const isSlow = !reasons.includes('slowest') && !reasons.includes('typical');
    const minor = ['first', 'recent', !isSlow && 'slow', !hasPeak && 'peak_memory'];
    return reasons.filter(reason => !minor.includes(reason))
        .map(reason => REASON_WORDS[reason] ?? reason.replaceAll('_', ' '));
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

function momentCaption({finding, kind}) {
    const {headline, evidence} = data.advice.findings[finding];
    return [
        element('p.moment', element('b', headline), ' ', MOMENTS[kind].words),
        ['allocation', 'failed_request'].includes(kind) && element('p.dim', evidence)
    ];
}

// These have the colours of the chart of step time, and a stripe that tells them from work.
function causeLegend(drawing) {
    const used = new Set(drawing.where(slice => drawing.categoryOf(slice) === 'lost_time')
                             .map(slice => drawing.nameOf(slice)));
    const made = legend(categoryItems(data.categories).filter(({label}) => used.has(label)));
    made.classList.add('causes');
    return used.size > 0 && made;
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
        arrows.forEach(arrow => arrow.disabled = !found);
    });
    const arrows = [button('Previous', () => move(-1)), button('Next', () => move(1))];
    box.placeholder = 'Search ops and kernels';
    box.addEventListener('keydown',
                         ({key, shiftKey}) => key === 'Enter' && move(shiftKey ? -1 : 1));
    box.oninput();
    return {controls: [box, arrows, count], refresh: box.oninput};
}

// The section has `open(moment)`. It starts with the whole step that shows the top finding.
function timelineSection(process) {
    const {steps, unlisted} = process.kept;
    // The steps that something singles out come first, and then the others by number.
    const isOrdinary = step => step.isStep && !mainReasons(process, step).length;
    const choices = [
        data.ranksTimeline, ...steps.filter(step => !isOrdinary(step)),
        ...steps.filter(isOrdinary).sort((a, b) => a.step - b.step)
    ].filter(Boolean);
    if (!choices.length)
        return null;
    let view = null, latest = null;
    const [picker, caption, content, causes, notes] =
        ['span', 'div', 'div', 'div', 'p.dim'].map(kind => element(kind));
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
        fill(caption, moment && momentCaption(moment));
        fill(causes, drawing && causeLegend(drawing));
        view?.showAll();
        search.refresh();
        if (moment) {
            showMoment(view, moment);
            view.box.focus({preventScroll: true});
        }
        content.ariaBusy = false;
    }

    const zoom = [
        button('Zoom in', () => view?.zoom(0.5)), button('Zoom out', () => view?.zoom(2)),
        button('Whole step', () => view?.showAll())
    ];
    const made = section(
        'timeline', 'Timeline', picker, element('div.bar.tools', zoom, search.controls), caption,
        content, legend(Object.values(SLICE_KINDS)), causes,
        element(
            'p.dim',
            'Drag to pan. To zoom, drag along the axis, hold Ctrl and scroll, or press W and S. Double-click a slice to fill the view with it.'),
        notes,
        unlisted > 0 &&
            element('p.dim', `${plural(unlisted, 'more kept step')} did not fit in this page.`));
    const top = data.advice.findings.length ? momentOf(0)?.shown : null;
    // One who has chosen another process wants to see that one.
    const usual = (process === data.processes[0] && data.ranksTimeline) || steps[0] || choices[0];
    return Object.assign(made, {
        process,
        // After a change of theme the section is put on the page again, and keeps its place.
        draw: () => latest ? view?.restore() : show(steps.includes(top) ? top : usual),
        onkeydown: event => {
            if (!event.target.matches('input, select'))
                view?.press(event);
        },
        open: moment => show(moment.shown, moment),
    });
}
