// Wiring. Text from the server is only ever set as textContent.

const $ = (id) => document.getElementById(id);
const overlay = location.pathname === "/overlay";
const query = new URLSearchParams(location.search);
const RETRY = 1000, NOTICE_TIME = 4000, SILENCE = 2000; // milliseconds

let bars, status, control, noticeTimer;
let messages = [], heard = 0, changed = true, picture = null, speedShown = 0;
let chosen = query.has("face") ? Number(query.get("face")) : null;
let shown = null; // the track in the bars and the timeline
let mirror = localStorage.getItem("mirror") === "true";
document.documentElement.classList.toggle("overlay", overlay);

function connect(path, handlers) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}${path}${location.search}`);
  socket.onopen = () => handlers.open?.(socket);
  socket.onmessage = ({ data }) => {
    handlers.message(data);
    changed = true;
  };
  socket.onclose = () => {
    handlers.close?.();
    changed = true;
    setTimeout(connect, RETRY, path, handlers);
  };
}

function send(command, details) {
  if (control?.readyState === WebSocket.OPEN) control.send(JSON.stringify({ command, ...details }));
}

function takeResult(text) {
  const message = JSON.parse(text);
  messages.push(message);
  while (messages[0].time < message.time - SPAN || messages[0].time > message.time) messages.shift();
  heard = performance.now();
}

function takeStatus(news) {
  if (JSON.stringify(news.units) !== JSON.stringify(bars?.scale.units)) {
    const wanted = overlay && query.get("units")?.toUpperCase().split(",");
    bars = new Bars($("bars"), news);
    for (const { unit, row } of bars.rows) row.hidden = Boolean(wanted) && !wanted.includes(unit);
  }
  if (status && news.notice[0] !== status.notice[0]) {
    Object.assign($("notice"), { textContent: news.notice[1], hidden: false });
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => ($("notice").hidden = true), NOTICE_TIME);
  }
  status = news;
}

function showStatus(live, face) {
  const recorded = status?.recorded ?? null;
  const hint = !status ? "liveau is not running. This page reconnects when it starts."
    : status.trouble ? `Lost the picture: ${status.trouble}`
    : !live ? "Waiting for the picture"
    : status.sitting ? "Relax your face and hold still"
    : face ? "" : "No face in view";
  Object.assign($("hint"), { textContent: hint, hidden: !hint });
  $("state").textContent = live ? "Live" : !status ? "Offline" : status.trouble ? "Reconnecting" : "Waiting";
  $("state").classList.toggle("live", live);
  $("stage").classList.toggle("stale", !live);
  $("source").textContent = status?.source ?? "";
  $("neutral").disabled = !face || status.sitting;
  $("mirror").setAttribute("aria-pressed", mirror);
  $("record").disabled = !status;
  $("record").setAttribute("aria-pressed", recorded !== null);
  const clock = `${Math.floor(recorded / 60)}:${String(Math.floor(recorded % 60)).padStart(2, "0")}`;
  const label = recorded === null ? "Record" : `Stop ${clock}`;
  if ($("record").lastChild.textContent !== label) $("record").lastChild.textContent = label;
}

function showSpeed(live) {
  if (performance.now() - speedShown < 500) return; // slowly enough to read
  speedShown = performance.now();
  const recent = live ? messages.filter(({ time }) => time > messages.at(-1).time - 2) : [];
  const known = recent.length > 1;
  const delays = recent.map(({ delay }) => 1000 * delay).sort((a, b) => a - b);
  $("rate").textContent = known ? ((recent.length - 1) / (recent.at(-1).time - recent[0].time)).toFixed(0) : "–";
  $("delay").textContent = known ? delays[delays.length >> 1].toFixed(1) : "–";
}

function showFaces(faces) {
  const tracks = faces.map(({ face }) => face);
  if ($("faces").dataset.tracks !== tracks.join()) {
    $("faces").dataset.tracks = tracks.join();
    $("faces").replaceChildren(...tracks.map((track) => {
      const button = Object.assign(document.createElement("button"), { textContent: `Face ${track}` });
      button.onclick = () => (chosen = track);
      return button;
    }));
  }
  tracks.forEach((track, place) => $("faces").children[place].setAttribute("aria-pressed", track === shown));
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
  const live = Boolean(status) && !status.trouble && messages.length > 0 && performance.now() - heard < SILENCE;
  const faces = live ? messages.at(-1).faces : [];
  const find = (track) => faces.find(({ face }) => face === track);
  // An overlay that names its face never shows someone else.
  const face = overlay && chosen !== null ? find(chosen) : find(chosen) ?? find(shown) ?? faces[0];
  shown = face?.face ?? shown;
  bars?.show(face);
  if (overlay) return;
  showStatus(live, face);
  showSpeed(live);
  showFaces(faces);
  $("pose").hidden = !face;
  if (face) {
    drawPose($("globe"), face, mirror);
    for (const angle of ["pitch", "yaw", "roll"]) $(angle).textContent = `${Math.round(face[angle])}°`;
  }
  if (bars) {
    $("plotted").textContent = bars.pinned.size ? "the units that you chose" : "the most active units; click a bar to choose";
    drawTimeline($("timeline"), messages, shown, bars);
  }
}

$("neutral").onclick = () => send("neutral", { face: shown });
$("record").onclick = () => send("record", { on: status.recorded === null });
$("mirror").onclick = () => localStorage.setItem("mirror", (mirror = !mirror));
onkeydown = ({ key, ctrlKey, metaKey, altKey, repeat }) => {
  if (!(overlay || ctrlKey || metaKey || altKey || repeat)) $({ n: "neutral", m: "mirror", r: "record" }[key])?.click();
};

connect("/ws", { open: () => (messages = []), message: takeResult });
connect("/control", {
  open(socket) {
    control = socket;
    if (!overlay) send("picture", { mirror });
  },
  async message(data) {
    if (typeof data === "string") takeStatus(JSON.parse(data));
    else picture = await createImageBitmap(data);
  },
  close: () => (status = null),
});
draw();
