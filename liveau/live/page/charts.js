// The three charts: the bars, the timeline and the globe.

const TOP = 5; // of the intensity scale
const LOPSIDED = 1; // a difference between the sides that is worth pointing out
const HUE_STEP = 285; // degrees, which keeps apart neighbours and the units of a smile
const SPAN = 20; // seconds in the timeline
const MOST_TRACES = 8;
const LEAST_PEAK = 0.8;
const [SOFT, RULE, GREY, ACCENT, GAZE] = ["#9aa6b8", "#222a36", "#6f7988", "#46e6be", "#ffe066"];

// One named bar per Action Unit. A unit with sides has two lanes: the person's left above their right.
class Bars {
  constructor(parent, layout) {
    this.layout = layout;
    this.pinned = new Set();
    this.rows = layout.bars.map(({ unit, name, sides }, place) => {
      const row = document.getElementById("bar").content.firstElementChild.cloneNode(true);
      const colour = `hsl(${(275 + HUE_STEP * place) % 360} 85% ${place % 2 ? 70 : 78}%)`;
      const [track, side, value, level] = [".track", ".side", ".value", ".level"].map((part) => row.querySelector(part));
      const lanes = (sides.length ? sides : [unit]).map((column) => {
        const fill = Object.assign(document.createElement("span"), { className: "fill" });
        track.insertBefore(fill, track.lastElementChild);
        return { column, fill };
      });
      row.dataset.unit = unit;
      row.querySelector("b").textContent = unit.split("_")[0];
      row.querySelector(".name").textContent = name;
      row.title = `${unit} ${name}. Click to keep it in the timeline.`;
      row.style.setProperty("--hue", colour);
      row.onclick = () => {
        if (!this.pinned.delete(unit)) this.pinned.add(unit);
        row.setAttribute("aria-pressed", this.pinned.has(unit));
      };
      return { unit, sides, colour, row, track, lanes, side, value, level };
    });
    parent.replaceChildren(...this.rows.map(({ row }) => row));
  }

  isInferred(face, unit) {
    return face[`${unit}_seen`] < this.layout.seenThreshold;
  }

  // "L" or "R" where one seen side is clearly the stronger.
  strongerSide(face, sides) {
    if (!sides.length || sides.some((side) => this.isInferred(face, side))) return "";
    const lead = face[sides[0]] - face[sides[1]];
    return lead >= LOPSIDED ? "L" : lead <= -LOPSIDED ? "R" : "";
  }

  show(face) {
    const percent = (level) => `${(100 * Math.min(Math.max(level, 0), TOP)) / TOP}%`;
    for (const { unit, sides, row, track, lanes, side, value, level } of this.rows) {
      const [intensity, sd] = ["", "_sd"].map((suffix) => face?.[unit + suffix] ?? 0);
      const nearest = Math.round(intensity.toFixed(1)); // so that the letter and the number never disagree
      const stronger = face ? this.strongerSide(face, sides) : "";
      row.classList.toggle("absent", !face);
      row.classList.toggle("active", nearest > 0 || Boolean(stronger));
      row.classList.toggle("inferred", Boolean(face) && this.isInferred(face, unit));
      for (const { column, fill } of lanes) {
        fill.style.setProperty("--fill", (face?.[column] ?? 0) / TOP);
        fill.classList.toggle("inferred", Boolean(face) && this.isInferred(face, column));
      }
      track.style.setProperty("--low", percent(intensity - sd));
      track.style.setProperty("--beyond", percent(TOP - intensity - sd));
      side.textContent = stronger;
      value.textContent = face ? intensity.toFixed(1) : "";
      level.textContent = face && nearest ? this.layout.letters[nearest] : "";
    }
  }
}

// The last seconds of one face: the pinned units, or else the most active. A step beyond `longestStep` is a gap.
function drawTimeline(canvas, messages, track, bars, longestStep) {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width || !messages.length) return;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const em = parseFloat(getComputedStyle(canvas).fontSize);
  const now = messages.at(-1).time;
  const [left, right, top, bottom] = [2.2 * em, width - em, 0.9 * em, height - 1.7 * em];
  const x = (time) => right - ((now - time) / SPAN) * (right - left);
  const y = (level) => bottom - (level / TOP) * (bottom - top);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `600 ${0.76 * em}px ${getComputedStyle(canvas).fontFamily}`;
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });

  for (let level = 0; level <= TOP; level++) {
    pen.fillStyle = RULE;
    pen.fillRect(left, Math.round(y(level)), right - left, 1);
    pen.fillStyle = SOFT;
    pen.fillText(level ? bars.layout.letters[level] : "0", left - 0.9 * em, y(level));
  }
  for (let ago = 0; ago <= SPAN; ago += 5) {
    pen.fillText(ago ? `−${ago} s` : "now", Math.min(x(now - ago), right - 0.8 * em), bottom + 0.9 * em);
  }

  const samples = messages
    .map(({ time, faces }, place) => ({ time, place, face: faces.find(({ face }) => face === track) }))
    .filter(({ face }) => face);
  if (!samples.length) return;
  const peaks = bars.rows.map(({ unit, colour }) => {
    const peak = samples.reduce((best, sample) => (sample.face[unit] > best.face[unit] ? sample : best));
    const weight = Math.max(...samples.map(({ time, face }) => face[unit] * (1 - (now - time) / SPAN))); // favours what is recent
    return { unit, colour, level: peak.face[unit], time: peak.time, weight };
  });
  const traces = bars.pinned.size
    ? peaks.filter(({ unit }) => bars.pinned.has(unit))
    : peaks.filter(({ level }) => level >= LEAST_PEAK).sort((a, b) => b.weight - a.weight).slice(0, MOST_TRACES);

  pen.lineWidth = 0.13 * em;
  for (const { unit, colour } of traces) {
    const [measured, inferred] = [new Path2D(), new Path2D()];
    let last, lastPath;
    for (const sample of samples) {
      const joined = last?.place === sample.place - 1 && sample.time - last.time < longestStep;
      const path = joined && (bars.isInferred(sample.face, unit) ? inferred : measured);
      if (path && path !== lastPath) path.moveTo(x(last.time), y(last.face[unit]));
      if (path) path.lineTo(x(sample.time), y(sample.face[unit]));
      [last, lastPath] = [sample, path];
    }
    for (const [path, style] of [[inferred, GREY], [measured, colour]]) {
      pen.strokeStyle = style;
      pen.stroke(path);
    }
  }

  const labels = [];
  Object.assign(pen, { strokeStyle: "#12171f", lineWidth: 0.35 * em });
  for (const { unit, colour, level, time } of traces) {
    const label = { x: Math.min(Math.max(x(time), left + em), right - em), y: Math.max(y(level) - 0.6 * em, em / 2) };
    while (labels.some((other) => Math.abs(other.x - label.x) < 2.4 * em && Math.abs(other.y - label.y) < 0.85 * em)) {
      label.y += 0.3 * em;
    }
    labels.push(label);
    pen.fillStyle = colour;
    pen.strokeText(unit, label.x, label.y);
    pen.fillText(unit, label.x, label.y);
  }
}
// Head pose as a globe whose cross faces where the nose points, and a dot where the eyes look.
function drawPose(canvas, face, mirror) {
  const pen = canvas.getContext("2d");
  const radians = (degrees) => (degrees * Math.PI) / 180;
  const [pitch, yaw, roll] = [face.pitch, face.yaw, face.roll].map(radians);
  const radius = 0.46 * canvas.width;
  const turned = (x, y, z) => {
    [y, z] = [y * Math.cos(pitch) - z * Math.sin(pitch), y * Math.sin(pitch) + z * Math.cos(pitch)];
    return [radius * (x * Math.cos(yaw) + z * Math.sin(yaw)), radius * y, z * Math.cos(yaw) - x * Math.sin(yaw)];
  };
  pen.reset();
  pen.translate(canvas.width / 2, canvas.height / 2);
  pen.scale(mirror ? -1 : 1, 1);
  pen.rotate(roll);
  Object.assign(pen, { lineWidth: 3, strokeStyle: "#ffffff40", fillStyle: ACCENT });
  pen.arc(0, 0, radius, 0, 2 * Math.PI);
  pen.stroke();
  pen.strokeStyle = pen.fillStyle;
  for (const [across, down] of [[1, 0], [0, 1]]) {
    pen.beginPath();
    for (let angle = -Math.PI; angle < Math.PI; angle += 0.05) {
      const [x, y, towards] = turned(across * Math.sin(angle), down * Math.sin(angle), Math.cos(angle));
      if (towards > 0) pen.lineTo(x, y);
      else pen.moveTo(x, y);
    }
    pen.stroke();
  }
  if (face.gaze_yaw === null) return;
  const [up, across] = [face.gaze_pitch, face.gaze_yaw].map(radians);
  pen.rotate(-roll);
  pen.fillStyle = GAZE;
  pen.beginPath();
  pen.arc(radius * Math.cos(up) * Math.sin(across), -radius * Math.sin(up), 9, 0, 2 * Math.PI);
  pen.fill();
}
