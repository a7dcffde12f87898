// One named bar per Action Unit.

const TOP = 5;

class Bars {
  constructor(parent, scale) {
    this.scale = scale;
    this.pinned = new Set();
    this.rows = scale.units.map(([unit, name], place) => {
      const row = document.getElementById("bar").content.firstElementChild.cloneNode(true);
      const hue = Math.round(275 - (255 * place) / Math.max(scale.units.length - 1, 1));
      row.dataset.unit = row.querySelector("b").textContent = unit;
      row.querySelector(".name").textContent = name;
      row.style.setProperty("--hue", hue);
      row.onclick = () => {
        if (!this.pinned.delete(unit)) this.pinned.add(unit);
        row.setAttribute("aria-pressed", this.pinned.has(unit));
      };
      const [track, value, level] = [".track", ".value", ".level"].map((part) => row.querySelector(part));
      return { unit, hue, row, track, value, level };
    });
    parent.replaceChildren(...this.rows.map(({ row }) => row));
  }

  isInferred(face, unit) {
    return face[`${unit}_seen`] < this.scale.seenThreshold;
  }

  show(face) {
    const percent = (level) => `${(100 * Math.min(Math.max(level, 0), TOP)) / TOP}%`;
    for (const { unit, row, track, value, level } of this.rows) {
      const [intensity, grade, sd] = ["", "_level", "_sd"].map((suffix) => face?.[unit + suffix] ?? 0);
      row.classList.toggle("absent", !face);
      row.classList.toggle("active", grade > 0);
      row.classList.toggle("inferred", Boolean(face) && this.isInferred(face, unit));
      track.style.setProperty("--fill", intensity / TOP);
      track.style.setProperty("--low", percent(intensity - sd));
      track.style.setProperty("--beyond", percent(TOP - intensity - sd));
      value.textContent = face ? intensity.toFixed(1) : "";
      level.textContent = face ? this.scale.letters[grade] : "";
    }
  }
}
