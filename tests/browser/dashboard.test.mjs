// One process plays every walk, so that they share a browser and one simulated history.

import "./walks/load-my-fabric.mjs";
import "./walks/blamed-job.mjs";
import "./walks/slow-and-hung.mjs";
import "./walks/job-array.mjs";
import "./walks/cable-walk.mjs";
import "./walks/worn-cable.mjs";
import "./walks/paste-a-log.mjs";
import "./walks/getting-around.mjs";
import "./walks/access.mjs";
import "./walks/sign-on.mjs";
import "./walks/on-call.mjs";
import "./walks/forms.mjs";
import "./walks/keeping-track.mjs";
import "./walks/finding-cables.mjs";
import "./walks/behind-a-proxy.mjs";
