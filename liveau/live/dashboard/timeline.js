// The last seconds of one face: the pinned units, or else the most active ones.

const SPAN = 20; // seconds
const MOST_TRACES = 8;
const LEAST_PEAK = 0.8;
const LONGEST_STEP = 0.5; // seconds; a longer one is a gap
const [SOFT, RULE, GREY] = ["#8f9bad", "#222a36", "#5b6472"];

function drawTimeline(canvas, messages, track, bars) {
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
    pen.fillText(level ? bars.scale.letters[level] : "0", left - 0.9 * em, y(level));
  }
  for (let ago = 0; ago <= SPAN; ago += 5) {
    pen.fillText(ago ? `−${ago} s` : "now", Math.min(x(now - ago), right - 0.8 * em), bottom + 0.9 * em);
  }

  const samples = messages
    .map(({ time, faces }) => ({ time, face: faces.find(({ face }) => face === track) }))
    .filter(({ face }) => face);
  if (!samples.length) return;
  const peaks = bars.rows.map(({ unit, hue }) => {
    const peak = samples.reduce((best, sample) => (sample.face[unit] > best.face[unit] ? sample : best));
    return { unit, colour: `hsl(${hue} 85% 66%)`, level: peak.face[unit], time: peak.time };
  });
  const weight = ({ level, time }) => level * (1 - (now - time) / SPAN); // what just happened always shows
  const traces = bars.pinned.size
    ? peaks.filter(({ unit }) => bars.pinned.has(unit))
    : peaks.filter(({ level }) => level >= LEAST_PEAK).sort((a, b) => weight(b) - weight(a)).slice(0, MOST_TRACES);

  pen.lineWidth = 0.13 * em;
  for (const { unit, colour } of traces) {
    const [measured, inferred] = [new Path2D(), new Path2D()];
    let last, lastPath;
    for (const sample of samples) {
      const joined = last && sample.time - last.time < LONGEST_STEP;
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
