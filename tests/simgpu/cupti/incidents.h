/* The quirks that happen once, after a given number of launches. */
#ifndef SIMGPU_INCIDENTS_H
#define SIMGPU_INCIDENTS_H

/* Called outside any API call, after each one that queued device work. */
void incidents_after_launch(void);

#endif
