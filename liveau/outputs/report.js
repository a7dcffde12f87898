// Draws a recording's report from the numbers that report.py packed into the page.
(async () => {
  const $ = (id) => document.getElementById(id);
  const data = JSON.parse($("data").textContent), video = document.querySelector("video");
  const HIDDEN = -1, ABSENT = -2, LANE = 40, ROOM = 6.6, FLOOR = 1.2; // a lane is 6.6 levels high, with events below zero
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  const element = (name, text = "", className = "") =>
    Object.assign(document.createElement(name), { textContent: text, className });

  async function unpack(text) {
    const letters = atob(text), bytes = new Uint8Array(letters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const count = planes.length / 4, numbers = new Int32Array(count);
    for (let i = 0, sum = 0; i < count; i++) {
      const step = planes[i] | (planes[count + i] << 8) | (planes[2 * count + i] << 16) | (planes[3 * count + i] << 24);
      numbers[i] = sum += (step >>> 1) ^ -(step & 1);
    }
    return numbers;
  }

  // Frame i lasts from edges[i] to edges[i + 1].
  const [ticks, numbers, eventCells] = await Promise.all([data.edges, data.numbers, data.events].map(unpack));
  const edges = Float64Array.from(ticks, (tick) => data.start + tick / 1e4), frames = numbers.length;
  const events = Array.from({ length: eventCells.length / 7 }, (_, row) => {
    const [kind, face, first, last, apex, peak, level] = [0, 1, 2, 3, 4, 5, 6].map(
      (column) => eventCells[(column * eventCells.length) / 7 + row]);
    return { ...data.kinds[kind], face, first, last, apex, peak, level, length: edges[last + 1] - edges[first] };
  });
  const lanes = data.units.flatMap((unit, index) => (unit.whole != unit.name ? [] : [{
    ...unit, index, sides: data.units.flatMap((side, i) => (side.whole == unit.name && i != index ? [i] : [])),
  }])).sort((a, b) => a.name.localeCompare(b.name));
  let face = null, courses = [], columns = { starts: [], gaps: [] }, playhead = 0, dragged = false;
  let view = [edges[0], edges[frames]];

  function frameAt(time) {
    let low = 0, high = frames - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (edges[middle] <= time) low = middle; else high = middle - 1;
    }
    return low;
  }

  function clock(time, places = 2) {
    const rounded = +time.toFixed(places), seconds = (rounded % 60).toFixed(places);
    return `${Math.floor(rounded / 60)}:${seconds.padStart(places ? 3 + places : 2, "0")}`;
  }

  // The timelines. A column is one frame, or all frames within a pixel: then it shows their range, and any gap.

  const floorOf = (lane) => (lanes.length - 1 - lane) * ROOM + FLOOR;

  function columnStarts() {
    const first = frameAt(view[0]), last = frameAt(view[1]), width = plot.bbox.width / uPlot.pxRatio, starts = [first];
    for (let pixel = 1; pixel < width; pixel++) {
      const frame = frameAt(view[0] + ((view[1] - view[0]) * pixel) / width);
      if (frame > starts.at(-1)) starts.push(frame);
    }
    return [...starts, last + 1];
  }

  function condense(course, starts, floor) {
    const highs = [], lows = [], hidden = [], absent = [];
    for (let column = 0; column + 1 < starts.length; column++) {
      let high = -1, low = Infinity, unseen = 0, lost = 0;
      for (let frame = starts[column]; frame < starts[column + 1]; frame++) {
        const value = course[frame];
        if (value == HIDDEN) unseen++;
        else if (value == ABSENT) lost++;
        else (high = Math.max(high, value)), (low = Math.min(low, value));
      }
      const count = starts[column + 1] - starts[column];
      highs.push(floor + Math.max(high, 0) * data.step), lows.push(floor + (high < 0 ? 0 : low) * data.step);
      hidden.push(unseen / count), absent.push(lost / count);
    }
    return { highs: [...highs, highs.at(-1)], lows: [...lows, lows.at(-1)], hidden, absent };
  }

  function redraw() {
    const starts = columnStarts(), series = [starts.map((frame) => edges[frame])];
    columns = { starts, gaps: [] };
    lanes.forEach((lane, row) => {
      const whole = condense(courses[lane.index], starts, floorOf(row));
      columns.gaps.push(whole);
      series.push(whole.highs, whole.lows, ...lane.sides.map((side) => {
        const own = $("sides").checked && condense(courses[side], starts, floorOf(row));
        return starts.map((_, i) => (own && own.hidden[i] + own.absent[i] != 1 ? own.highs[i] : null));
      }));
    });
    plot.setData(series), axis.setData([view]);
  }

  function paintGapsAndEvents(u) {
    const { ctx, bbox } = u, x = (time) => Math.round(u.valToPos(time, "x", true));
    const y = (value) => Math.round(u.valToPos(value, "y", true));
    const box = (from, to, top, bottom) => ctx.fillRect(x(from), y(top), Math.max(x(to) - x(from), 1), y(bottom) - y(top));
    const paints = Object.fromEntries(["tint", "hidden", "absent", "event"].map((name) => [name, colour(name)]));
    ctx.save(), ctx.beginPath(), ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height), ctx.clip();
    columns.gaps.forEach((gaps, row) => {
      const floor = floorOf(row);
      (ctx.globalAlpha = 1), (ctx.fillStyle = paints.tint), box(...view, floor + 5, floor);
      for (const kind of ["absent", "hidden"]) {
        ctx.fillStyle = paints[kind];
        gaps[kind].forEach((share, i) => {
          if (!share) return;
          const span = [edges[columns.starts[i]], edges[columns.starts[i + 1]]];
          (ctx.globalAlpha = 0.45 + 0.55 * share), box(...span, floor + 5, floor);
          (ctx.globalAlpha = 1), box(...span, floor + 5.3, floor + 5); // above any curve
        });
      }
    });
    (ctx.globalAlpha = 1), (ctx.fillStyle = paints.event);
    const floors = Object.fromEntries(lanes.map((lane, row) => [lane.name, floorOf(row)]));
    for (const event of events) {
      const [from, to, floor] = [edges[event.first], edges[event.last + 1], floors[event.unit]];
      if (event.face == face?.number && to > view[0] && from < view[1]) box(from, to, floor - 0.15, floor - 0.75);
    }
    ctx.restore();
  }

  function paintMarkers(u) {
    const { ctx, bbox } = u, ratio = uPlot.pxRatio;
    ctx.save(), (ctx.font = `${11 * ratio}px system-ui`), (ctx.textBaseline = "middle"), (ctx.textAlign = "left");
    for (const [label, ...span] of data.markers.filter(([, from, to]) => to > view[0] && from < view[1])) {
      const [left, right] = span.map((time) => Math.min(Math.max(u.valToPos(time, "x", true), 0), bbox.width));
      ctx.save(), ctx.beginPath(), ctx.rect(left, bbox.top, Math.max(right - left - ratio, ratio), bbox.height);
      (ctx.fillStyle = colour("line")), ctx.fill(), ctx.clip();
      (ctx.fillStyle = colour("ink")), ctx.fillText(label, left + 3 * ratio, bbox.top + bbox.height / 2), ctx.restore();
    }
    ctx.restore();
  }

  const shared = { width: $("plot").clientWidth, legend: { show: false }, padding: [0, 0, 0, 0] };
  const timeScale = { time: false, range: () => view };
  const stepped = { paths: uPlot.paths.stepped({ align: 1 }), points: { show: false } };
  const axis = new uPlot({
    ...shared, height: data.markers.length ? 44 : 28, cursor: { show: false }, scales: { x: timeScale }, series: [{}],
    axes: [{
      side: 0, size: 26, gap: 2, space: 80, grid: { show: false }, stroke: () => colour("soft"),
      ticks: { size: 6, stroke: () => colour("soft") },
      incrs: [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 36000],
      values: (u, times, _, space, step) => times.map((time) => {
        const x = u.valToPos(time, "x");
        return x < 20 || x > u.width - 20 ? "" : clock(time, step < 0.1 ? 2 : step < 1 ? 1 : 0);
      }),
    }],
    hooks: { draw: [paintMarkers] },
  }, [view], $("axis"));
  const plot = new uPlot({
    ...shared, height: LANE * lanes.length, axes: [{ show: false }, { show: false }],
    scales: { x: timeScale, y: { range: [0, ROOM * lanes.length] } },
    // uPlot would drop any click in which the pointer slips by a pixel.
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 5, click() {} }, bind: { dblclick: () => null } },
    series: [{}, ...lanes.flatMap((lane, row) => [
      ...["range", "seen"].map((paint) => ({ ...stepped, width: 0, fill: () => colour(paint), fillTo: floorOf(row) })),
      ...lane.sides.map((side) => ({ ...stepped, stroke: () => colour(data.units[side].name.split("_")[1]) })),
    ])],
    hooks: {
      drawClear: [paintGapsAndEvents],
      draw: [() => placePlayhead()],
      setCursor: [() => showValues()],
      setSelect: [(u) => {
        const { left, width } = u.select;
        u.setSelect({ width: 0, height: 0 }, false);
        dragged = width > 0;
        if (dragged) show(u.posToVal(left, "x"), u.posToVal(left + width, "x"));
      }],
    },
  }, [], $("plot"));
  const line = plot.over.appendChild(element("div", "", "playhead"));

  function show(from, to) {
    const whole = edges[frames] - edges[0], span = Math.min(Math.max(to - from, (8 * whole) / frames), whole);
    const start = Math.min(Math.max((from + to - span) / 2, edges[0]), edges[frames] - span);
    view = [start, start + span];
    Object.assign($("plot").dataset, { from: view[0], to: view[1] });
    redraw();
  }

  const zoom = (factor, time) => show(...view.map((edge) => time + (edge - time) * factor));
  const pan = (seconds) => show(view[0] + seconds, view[1] + seconds);
  const middleOf = (frame) => (edges[frame] + edges[frame + 1]) / 2;
  const timeUnder = (pointer) =>
    view[0] + ((view[1] - view[0]) * (pointer.clientX - plot.over.getBoundingClientRect().left)) / plot.width;

  // The playhead, and the values at it or under the pointer.

  function showValues() {
    const frame = plot.cursor.left >= 0 ? frameAt(plot.posToVal(plot.cursor.left, "x")) : playhead;
    const written = (unit) => ({ [HIDDEN]: "hidden", [ABSENT]: "no face" })[courses[unit]?.[frame]]
      ?? (courses[unit]?.[frame] * data.step).toFixed(data.step < 0.1 ? 2 : 1);
    $("moment").value = `${clock(edges[frame], 3)}, frame ${numbers[frame]}`;
    $("values").replaceChildren(...lanes.map((lane) => {
      const cell = element("div", written(lane.index)), sides = cell.appendChild(element("small"));
      for (const side of $("sides").checked ? lane.sides : []) {
        const name = data.units[side].name.split("_")[1], seen = courses[side][frame] >= 0;
        sides.append(element("span", `${name[0].toUpperCase()} ${seen ? (+written(side)).toFixed(1) : "-"} `, name));
      }
      return cell;
    }));
  }

  function placePlayhead() {
    const share = (middleOf(playhead) - view[0]) / (view[1] - view[0]);
    (line.style.left = `${100 * share}%`), (line.hidden = share < 0 || share > 1);
    showValues();
  }

  function follow(frame) {
    playhead = Math.min(Math.max(frame, 0), frames - 1);
    const time = middleOf(playhead);
    if (time < view[0] || time > view[1]) pan(time - (view[0] + view[1]) / 2);
    placePlayhead();
  }

  // A player shows the frame before when it is sent to a frame's rounded start, so it is sent to the middle.
  function goTo(frame) {
    follow(frame);
    if (video) video.pause(), (video.currentTime = middleOf(playhead) - edges[0]);
  }

  function followVideo() {
    if (video.readyState) follow(frameAt(video.currentTime + edges[0] + 1e-4));
    if (!video.paused) requestAnimationFrame(followVideo);
  }

  async function chooseFace(number) {
    const chosen = data.faces.find((face) => face.number == number);
    const [places, values] = chosen ? await Promise.all([chosen.places, chosen.values].map(unpack)) : [[], []];
    face = chosen;
    courses = data.units.map((_, unit) => {
      const course = new Int16Array(frames).fill(ABSENT);
      for (let row = 0; row < places.length; row++) course[places[row]] = values[unit * places.length + row];
      return course;
    });
    $("face").value = number;
    $("units").replaceChildren(...lanes.map((lane) => {
      const cell = element("div", lane.name), mean = face?.means[lane.index];
      cell.append(element("span", mean == null ? "" : ` mean ${mean.toFixed(2)}`, "soft"), element("small", lane.words));
      return cell;
    }));
    show(...view);
  }

  // The list of events. Rows are added as it is scrolled, so that a long list opens at once.

  const list = $("events"), scroller = list.parentElement, keys = ["name", "face", "first", "apex", "length", "peak"];
  let listed = [], order = { key: "first", sign: 1 };

  function addRows() {
    const body = list.tBodies[0];
    for (const event of listed.slice(body.rows.length, body.rows.length + 200)) {
      const row = Object.assign(body.insertRow(), { tabIndex: 0 });
      const peak = `${(event.peak / 100).toFixed(1)} ${data.letters[event.level]}`;
      const cells = [event.name, event.face, clock(edges[event.first]), clock(edges[event.apex]), `${event.length.toFixed(2)} s`, peak];
      row.append(...cells.map((cell) => element("td", cell)));
      row.title = lanes.find((lane) => lane.name == event.name)?.words ?? "";
      row.addEventListener("keydown", ({ key }) => key == "Enter" && row.click());
      row.onclick = async ({ target }) => {
        list.querySelector(".chosen")?.classList.remove("chosen"), row.classList.add("chosen");
        if (event.face != face.number) await chooseFace(event.face);
        const margin = Math.max(event.length, 3);
        if (view[1] - view[0] > 30 * margin) show(edges[event.first] - margin, edges[event.last + 1] + margin);
        goTo(target.cellIndex == keys.indexOf("first") ? event.first : event.apex);
      };
    }
  }

  function listEvents() {
    const [kind, whose, least] = ["kind", "whose", "least"].map((id) => $(id).value), { key, sign } = order;
    listed = events.filter((e) => (!kind || e.name == kind) && (!whose || e.face == whose) && e.level >= least);
    listed.sort((a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key])));
    $("count").textContent = `${listed.length} of ${events.length}`;
    headings.forEach((cell, i) => cell.setAttribute("aria-sort", keys[i] != key ? "none" : sign > 0 ? "ascending" : "descending"));
    list.tBodies[0].replaceChildren(), (scroller.scrollTop = 0), addRows();
  }

  const headings = [...list.tHead.rows[0].cells];
  headings.forEach((cell, i) => {
    cell.replaceChildren(Object.assign(element("button", cell.textContent), { title: "Sort" }));
    cell.onclick = () => ((order = { key: keys[i], sign: order.key == keys[i] ? -order.sign : 1 }), listEvents());
  });
  const offer = (id, options) => $(id).append(...options.map(([text, value]) => new Option(text, value)));
  offer("face", data.faces.map((face) => [face.name, face.number]));
  offer("kind", [["all", ""], ...data.kinds.map(({ name }) => [name, name])]);
  offer("whose", [["all", ""], ...data.faces.map(({ number }) => [number, number])]);
  offer("least", [["all", 0], ...[2, 3, 4, 5].map((level) => [`${data.letters[level]} and up`, level])]);
  for (const id of ["kind", "whose", "least"]) $(id).onchange = listEvents;
  scroller.onscroll = () => scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight && addRows();

  $("face").hidden = !data.faces.length;
  $("face").onchange = () => chooseFace($("face").value);
  $("sides").parentElement.hidden = lanes.length == data.units.length;
  $("sides").onchange = redraw;
  const focus = () => (line.hidden ? (view[0] + view[1]) / 2 : middleOf(playhead));
  $("zoom-in").onclick = () => zoom(1 / 3, focus());
  $("zoom-out").onclick = () => zoom(3, focus());
  $("whole").onclick = plot.over.ondblclick = () => show(edges[0], edges[frames]);
  plot.over.addEventListener("pointerdown", () => (dragged = false));
  plot.over.onclick = (pointer) => dragged || goTo(frameAt(timeUnder(pointer)));
  $("plot").onwheel = $("axis").onwheel = (wheel) => {
    const turn = wheel.deltaY + wheel.deltaX, sideways = wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
    if (wheel.ctrlKey || wheel.metaKey) zoom(Math.exp(Math.max(-0.4, Math.min(turn / 100, 0.4))), timeUnder(wheel));
    else if (sideways) pan(((view[1] - view[0]) * turn) / plot.width);
    else return;
    wheel.preventDefault();
  };
  $("axis").onpointerdown = (press) => {
    const held = timeUnder(press);
    $("axis").setPointerCapture(press.pointerId);
    $("axis").onpointermove = (pointer) => pan(held - timeUnder(pointer));
  };
  $("axis").onlostpointercapture = () => ($("axis").onpointermove = null);
  addEventListener("keydown", (press) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
    if (step && !press.altKey && press.target.tagName != "SELECT") press.preventDefault(), goTo(playhead + step);
  }, true);
  if (video) video.onplay = video.onseeked = followVideo;
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;

  listEvents();
  await chooseFace(data.faces[0]?.number);
  new ResizeObserver(() => {
    const width = $("plot").clientWidth;
    if (width == plot.width) return;
    for (const u of [plot, axis]) u.batch(() => u.setSize({ width, height: u.height }));
    redraw();
  }).observe($("plot"));
  requestAnimationFrame(() => (document.body.dataset.ready = performance.now()));
})();
