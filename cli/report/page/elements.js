// The page is built of elements and text nodes, never of markup, so a name can only be text.

const data = JSON.parse(document.getElementById('data').textContent);

const isPresent = child => child !== null && child !== undefined && child !== false && child !== '';

// `kind` is a tag, then any classes, as in "p.dim".
function element(kind, ...children) {
    const [tag, ...classes] = kind.split('.');
    const made = document.createElement(tag);
    made.classList.add(...classes);
    return fill(made, children);
}

function fill(parent, ...children) {
    parent.replaceChildren(...children.flat(Infinity).filter(isPresent));
    return parent;
}

function section(id, title, controls, ...children) {
    const made =
        element('section', title && element('div.bar', element('h2', title), controls), children);
    return Object.assign(made, {id});
}

const heading = (title, ...controls) => element('div.bar', element('h3', title), controls);
const paragraphs = (text, kind = 'p') => linesOf(text).map(line => element(kind, line));
const button = (label, onclick) => Object.assign(element('button', label), {onclick});

// It looks like a link, but never navigates: in a notebook's frame that would leave the page.
function action(label, act, href = '#') {
    const onclick = event => {
        event.preventDefault();
        act();
    };
    return Object.assign(element('a', label), {href, onclick});
}

const link = (href, label) =>
    action(label, () => document.querySelector(href).scrollIntoView(), href);

// Returns a drop-down list, or null if there is nothing to choose.
function choice(label, names, onChoose, chosen = 0) {
    if (names.length < 2)
        return null;
    const list = element('select', names.map(name => element('option', name)));
    list.selectedIndex = chosen;
    list.onchange = () => onChoose(list.selectedIndex);
    return element('label', element('span.dim', `${label} `), list);
}

function nameOf(name, most = 140) {
    const made = element('span.name', shortened(name, most));
    return Object.assign(made, {title: name, onclick: () => made.textContent = name});
}

// Returns the value of a colour that style.css names.
const colour = name =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function swatch(colourName) {
    const made = element('span.swatch');
    made.style.background = `var(--${colourName})`;
    return made;
}

// Each item has a `label` and a `colour`, and for a stack also a `value`.
const legend = items =>
    element('div.legend', items.map(item => element('span', swatch(item.colour), item.label)));

function stack(items, whole, format) {
    return element('div.stack', items.filter(item => item.value > 0).map(item => {
        const piece = element('span');
        piece.style.width = `${100 * item.value / whole}%`;
        piece.style.background = `var(--${item.colour})`;
        piece.title = `${item.label}: ${format(item.value)}`;
        return piece;
    }));
}

const CATEGORY_COLOURS = {
    compute: 'green',
    communication: 'purple',
    copies: 'teal',
    pageable_copies: 'navy',
    input: 'red',
    synchronisation: 'pink',
    launch: 'amber',
    host: 'blue',
    allocator: 'olive',
    compilation: 'rust',
    other_stream: 'brown',
    profiler: 'pale',
    unknown: 'grey',
    python_gc: 'lime',
};

// The values are in the order of data.categories.
const categoryItems = values => values.map((value, index) => {
    const {category, label} = data.categories[index];
    return {value, label, colour: CATEGORY_COLOURS[category]};
});

// Returns a command about this process, to paste into a shell.
const command = (words, process) => element('code', `steptape ${words} ${process.input}`);
