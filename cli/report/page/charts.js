// Adds to Chart.js what all the charts share: the theme, marks, and zooming by dragging.

const LEAST_DRAG_PIXELS = 6;

function prepareCharts() {
    Object.values(Chart.instances).forEach(chart => chart.destroy());
    Chart.defaults.color = colour('dim');
    Chart.defaults.borderColor = colour('line');
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    Chart.defaults.animation = false;
    Chart.defaults.maintainAspectRatio = false;
    Chart.defaults.plugins.legend.display = false;
}

// Draws chart.marks as upright lines at `x`, in `colour`. One with a `label` has a dot at `y`.
const marksPlugin = {
    id: 'marks',
    afterDatasetsDraw({ctx, chartArea, scales, marks = []}) {
        let takenRight = -Infinity;
        const placed = marks.map(mark => ({...mark, at: scales.x.getPixelForValue(mark.x)}));
        for (const {at, y, label, colour: name} of placed.sort((a, b) => a.at - b.at)) {
            if (at < chartArea.left - 1 || at > chartArea.right + 1)
                continue;
            ctx.save();
            ctx.fillStyle = ctx.strokeStyle = colour(name);
            ctx.lineWidth = 1.5;
            ctx.setLineDash(label ? [4, 3] : []);
            ctx.beginPath();
            ctx.moveTo(at, chartArea.top - 3);
            ctx.lineTo(at, chartArea.bottom);
            ctx.stroke();
            if (label) {
                ctx.beginPath();
                ctx.arc(at, scales.y.getPixelForValue(y), 4, 0, 2 * Math.PI);
                ctx.fill();
                ctx.font = `600 12px ${Chart.defaults.font.family}`;
                const width = ctx.measureText(label).width;
                const left =
                    Math.max(chartArea.left, Math.min(at - width / 2, chartArea.right - width));
                const isCrowded = left < takenRight + 6;
                ctx.fillText(label, left, chartArea.top - (isCrowded ? 21 : 7));
                takenRight = isCrowded ? takenRight : left + width;
            }
            ctx.restore();
        }
    },
};

// Makes a box for a chart. `onClick` gets an x value. `onZoom` gets two, or none to show it all.
function chartBox(kind, label, {onClick, onZoom}) {
    const canvas = Object.assign(element('canvas'), {role: 'img', ariaLabel: label});
    const selection = Object.assign(element('div.selection'), {hidden: true});
    const box = element(kind, canvas, selection);
    let chart = null, from = null;
    const valueAt = pixel => chart.scales.x.getValueForPixel(
        Math.max(chart.chartArea.left, Math.min(pixel, chart.chartArea.right)));

    box.reset = button('Reset zoom', () => box.zoom());
    box.reset.hidden = true;
    box.zoom = (...range) => {
        box.reset.hidden = !range.length;
        onZoom(...range);
    };
    box.draw = (config, marks = []) => {
        chart?.destroy();
        config.options.layout = {padding: {top: marks.length > 1 ? 34 : 20}};
        chart = new Chart(canvas, {...config, plugins: [marksPlugin]});
        box.mark(marks);
    };
    box.mark = marks => {
        chart.marks = marks;
        chart.draw();
    };
    canvas.onpointerdown = event => {
        from = event.button ? null : event.offsetX;
        canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({offsetX}) => {
        selection.hidden = from === null || Math.abs(offsetX - from) < LEAST_DRAG_PIXELS;
        selection.style.left = `${Math.min(from, offsetX)}px`;
        selection.style.width = `${Math.abs(offsetX - from)}px`;
    };
    canvas.onpointercancel = () => {
        from = null;
        selection.hidden = true;
    };
    canvas.onpointerup = ({offsetX}) => {
        const start = from;
        canvas.onpointercancel();
        if (start === null)
            return;
        const [low, high] = [Math.min(start, offsetX), Math.max(start, offsetX)].map(valueAt);
        if (Math.abs(offsetX - start) < LEAST_DRAG_PIXELS)
            onClick(valueAt(offsetX), Math.abs(valueAt(offsetX + 3) - valueAt(offsetX - 3)));
        else if (low < high)
            box.zoom(low, high);
    };
    return box;
}

// This axis has ticks only at whole steps, and each bar stands at its step's number.
const stepAxis = (first, last) => ({
    type: 'linear',
    min: first - 0.5,
    max: last + 0.5,
    offset: false,
    grid: {display: false},
    title: {display: true, text: 'step'},
    ticks: {precision: 0, includeBounds: false, maxTicksLimit: 12},
});

const amountAxis = (format, more) => ({
    beginAtZero: true,
    ticks: {callback: format, maxTicksLimit: 7, includeBounds: false},
    ...more
});
