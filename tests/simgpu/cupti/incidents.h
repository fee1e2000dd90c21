/* The quirks that happen once, after a given number of launches. */
#pragma once

/* Called outside any API call, after each one that queued device work. */
void incidents_after_launch(void);
