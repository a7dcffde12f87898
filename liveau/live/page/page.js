// Wiring. Text from the server is only ever set as textContent.

const $ = (id) => document.getElementById(id);
const overlay = location.pathname === "/overlay";
// Milliseconds. liveau sends its status four times a second, so after SILENCE it or the link has stopped.
const SILENCE = 1500, TICK = 100, RETRY = 1000, ANSWER_TIME = 4000, NOTICE_TIME = 4000, DOUBLE_CLICK = 700;

let bars, control, noticeTimer;
let status = null; // null while there is no connection
let expired = false; // liveau runs, and refuses this page's token
let messages = [], resultHeard = 0, statusHeard = 0, recordPressed = -Infinity, speedShown = 0;
let changed = true, picture = null;
let chosen = null; // the number of the face that the user asked for
let shown = null; // the track in the bars and the timeline, in view or not
let mirror = localStorage.getItem("mirror") === "true";
document.documentElement.classList.toggle("overlay", overlay);

// Asks for the page before each connection: a WebSocket does not tell why it was refused, and Firefox delays one that
// follows failures by up to a minute.
async function stayConnected() {
  for (;;) {
    const patience = new AbortController();
    setTimeout(() => patience.abort(), ANSWER_TIME);
    const answer = await fetch(location.href, { signal: patience.signal }).catch(() => null);
    expired = answer?.status === 403;
    if (answer?.ok) await listen();
    await new Promise((resolve) => setTimeout(resolve, RETRY));
  }
}

// Resolves when either socket closes or liveau falls silent.
function listen() {
  const [results, commands] = ["/ws", "/control"].map(
    (path) => new WebSocket(`${location.origin.replace("http", "ws")}${path}${location.search}`),
  );
  [control, messages, statusHeard] = [commands, [], performance.now()];
  results.onmessage = ({ data }) => takeResult(JSON.parse(data));
  commands.onopen = () => overlay || send("picture", { mirror });
  commands.onmessage = async ({ data }) => {
    if (typeof data === "string") takeStatus(JSON.parse(data));
    else picture = await createImageBitmap(data);
  };
  return new Promise((resolve) => {
    const watch = setInterval(() => performance.now() - statusHeard > (status ? SILENCE : ANSWER_TIME) && end(), TICK);
    const end = () => {
      clearInterval(watch);
      for (const socket of [results, commands]) Object.assign(socket, { onmessage: null, onclose: null }).close();
      [status, changed] = [null, true];
      resolve();
    };
    results.onclose = commands.onclose = end;
  });
}

function send(command, details) {
  if (control?.readyState === WebSocket.OPEN) control.send(JSON.stringify({ command, ...details }));
}

function takeResult(message) {
  messages.push(message);
  while (messages[0].time < message.time - SPAN || messages[0].time > message.time) messages.shift();
  [resultHeard, changed] = [performance.now(), true];
}

function takeLayout(layout) {
  if (JSON.stringify(layout) === JSON.stringify(bars?.layout)) return;
  bars = new Bars($("bars"), layout);
  chosen = layout.face;
  setText("mistakes", layout.mistakes.map((mistake) => `liveau: ${mistake}`).join("\n"));
  for (const note of document.querySelectorAll(".about-sides")) note.hidden = !layout.bars.some(({ sides }) => sides.length);
}

function takeStatus(news) {
  if (news.layout) return takeLayout(news.layout);
  if (status && news.notice.number !== status.notice.number) {
    setText("notice", news.notice.text);
    $("notice").classList.toggle("failed", news.notice.failed);
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(setText, NOTICE_TIME, "notice", "");
  }
  [status, statusHeard] = [news, performance.now()];
}

// An element without text is hidden.
function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).hidden = !text;
}

// The longest time between two results that is no gap, in seconds. A slow stream is given longer.
function longestStep() {
  const steps = messages.slice(-6).map(({ time }, place, last) => time - last[place - 1]?.time).slice(1);
  return Math.max(bars.layout.fresh, 2 * (steps.sort((a, b) => a - b)[steps.length >> 1] ?? 0));
}

function showStatus(live, face, faces) {
  const recorded = status?.recorded ?? null;
  setText("hint", expired ? "This address has expired. Open the one that liveau printed when it started."
    : !status ? "liveau is not running, or cannot be reached. This page reconnects by itself."
    : status.trouble ? `Lost the picture: ${status.trouble}`
    : !live ? "Waiting for the picture"
    : face ? "" : faces.length ? `Face ${shown} is out of view` : "No face in view");
  setText("state", live ? "Live" : expired ? "Expired" : !status ? "Offline" : status.trouble ? "Reconnecting" : "Waiting");
  if (status) setText("failure", status.failure ?? "");
  $("state").classList.toggle("live", live);
  $("stage").classList.toggle("stale", !live);
  $("source").textContent = status?.source ?? "";
  $("neutral").disabled = !status || shown === null;
  $("clear").hidden = !status?.neutral.includes(shown);
  $("mirror").setAttribute("aria-pressed", mirror);
  $("record").disabled = !status;
  $("record").setAttribute("aria-pressed", recorded !== null);
  const clock = `${Math.floor(recorded / 60)}:${String(Math.floor(recorded % 60)).padStart(2, "0")}`;
  setText("recording", recorded === null ? "Record" : `Stop ${clock}`);
}

function showSpeed(live) {
  if (live && performance.now() - speedShown < 500) return; // slowly enough to read
  speedShown = performance.now();
  const recent = live ? messages.filter(({ time }, place) => time > messages.at(-1).time - 2 || place > messages.length - 4) : [];
  const known = recent.length > 1;
  const rate = known && (recent.length - 1) / (recent.at(-1).time - recent[0].time);
  const delays = recent.map(({ delay }) => 1000 * delay).sort((a, b) => a - b);
  $("rate").textContent = known ? rate.toFixed(rate < 5 ? 1 : 0) : "–";
  $("delay").textContent = known ? delays[delays.length >> 1].toFixed(1) : "–";
}

// A button for each face in view, and for the shown one while it is away. One face alone needs none.
function showFaces(faces) {
  const tracks = [...new Set([...faces.map(({ face }) => face), shown ?? []].flat())].sort((a, b) => a - b);
  if ($("faces").dataset.tracks !== tracks.join()) {
    $("faces").dataset.tracks = tracks.join();
    $("faces").replaceChildren(...tracks.map((track) => {
      const button = Object.assign(document.createElement("button"), { textContent: `Face ${track}` });
      button.onclick = () => ([chosen, shown] = [track, track]);
      return button;
    }));
  }
  $("faces").hidden = tracks.length < 2;
  tracks.forEach((track, place) => $("faces").children[place].setAttribute("aria-pressed", track === shown));
}

function showPose(face) {
  $("pose").hidden = !face;
  if (!face) return;
  drawPose($("globe"), face, mirror);
  for (const angle of ["pitch", "yaw", "roll", "gaze_pitch", "gaze_yaw"]) {
    $(angle).textContent = face[angle] === null ? "–" : `${Math.round(face[angle])}°`;
  }
}

function showPicture() {
  const canvas = $("picture");
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    [canvas.width, canvas.height] = [picture.width, picture.height];
  }
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture);
  picture = null;
  send("picture", { mirror });
}

function draw() {
  requestAnimationFrame(draw);
  if (picture) showPicture();
  if (!changed) return;
  changed = false;
  const live = Boolean(status) && !status.trouble && messages.length > 0 && performance.now() - resultHeard < 1000 * longestStep();
  const faces = live ? messages.at(-1).faces : [];
  if (status) shown = chosen === null ? status.main : status.numbered[chosen] ?? chosen;
  const face = faces.find(({ face }) => face === shown);
  bars?.show(face);
  if (overlay) return;
  showStatus(live, face, faces);
  showSpeed(live);
  showFaces(faces);
  showPose(face);
  if (bars) {
    $("plotted").textContent = bars.pinned.size ? "the units that you chose" : "the most active units; click a bar to choose";
    drawTimeline($("timeline"), messages, shown, bars, longestStep());
  }
}

$("neutral").onclick = () => send("neutral", { face: shown });
$("clear").onclick = () => send("clear", { face: shown });
$("mirror").onclick = () => localStorage.setItem("mirror", (mirror = !mirror));
$("explain").onclick = () => $("help").showModal();
$("record").onclick = ({ detail: clicks, timeStamp }) => {
  if (clicks < 2 && timeStamp - recordPressed > DOUBLE_CLICK) send("record", { on: status.recorded === null });
  recordPressed = timeStamp;
};
onkeydown = ({ key, ctrlKey, metaKey, altKey, repeat }) => {
  if (overlay || $("help").open || ctrlKey || metaKey || altKey || repeat) return;
  $({ n: "neutral", m: "mirror", r: "record", "?": "explain" }[key.toLowerCase()])?.click();
};

setInterval(() => (changed = true), TICK); // silence sends no message, and must show all the same
stayConnected();
draw();
