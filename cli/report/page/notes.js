// Shows what was lost or simulated, and how the job ended.

function notesSection(process) {
    const ofRun = data.ranks.rows.length > 1 ? linesOf(data.ranks.caveats)
                                             : linesOf(process.heading).slice(1);
    const lines = [...new Set([
        ...linesOf(process.notes), ...ofRun, ...data.leftOut.map(reason => `Left out: ${reason}`)
    ])];
    return section('notes', 'Lost or simulated', null,
                   !lines.length &&
                       element('p', 'Nothing is known to be lost, and nothing was simulated.'),
                   lines.map(line => element('p', line)));
}

function endingSection({unended, isRunning}) {
    return unended.trim() && section('ending', isRunning ? 'Where the job is' : 'How the job ended',
                                     null, element('pre', unended.replace(/^\n+/, '')));
}

function drawFooter() {
    fill(document.querySelector('footer'),
         element('details',
                 element('summary', `Made by steptape ${data.version}. Charts by Chart.js ${
                                        Chart.version}, under the MIT licence.`),
                 element('pre', data.licence)));
}
