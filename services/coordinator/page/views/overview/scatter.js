// Points from the unit square on a canvas, with zoom. Each has x, y, colour, names, and whether it is solid or a ring.

const MARGIN = 18;
const REACH = 18;

export class Scatter {
  points = [];
  marked = null;
  highlighted = null; // a class
  #zoom = 1;
  #centre = [0.5, 0.5];

  constructor(canvas, signal) {
    this.canvas = canvas;
    const observer = new ResizeObserver(() => this.update());
    observer.observe(canvas);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  place({ x, y }) {
    const [across, down] = this.#scale;
    return [this.width / 2 + (x - this.#centre[0]) * across, this.height / 2 + (y - this.#centre[1]) * down];
  }

  near(x, y) {
    const distance = (point) => Math.hypot(this.place(point)[0] - x, this.place(point)[1] - y);
    return this.#least(distance, REACH);
  }

  /** The next point in a direction from the marked one. */
  toward(dx, dy) {
    const from = this.marked ?? { x: this.#centre[0] - dx / 2, y: this.#centre[1] - dy / 2 };
    const cost = ({ x, y }) => {
      const along = (x - from.x) * dx + (y - from.y) * dy;
      return along > 0 ? along + 2 * Math.abs((x - from.x) * dy - (y - from.y) * dx) : Infinity;
    };
    const next = this.#least(cost, Infinity) ?? this.marked;
    if (next) this.#look(next.x, next.y);
    return next;
  }

  zoomBy(factor) {
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), 16);
    this.canvas.classList.toggle("zoomed", this.#zoom > 1);
    this.#look(...this.#centre);
  }

  pan(dx, dy) {
    this.#look(this.#centre[0] - dx / this.#scale[0], this.#centre[1] - dy / this.#scale[1]);
  }

  update(changes) {
    const { canvas } = this;
    Object.assign(this, changes, { width: canvas.clientWidth, height: canvas.clientHeight });
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const size = Math.min(Math.max(Math.sqrt((this.width * this.height * this.#zoom) / this.points.length) / 7, 2), 5);
    pen.lineWidth = size / 3;
    for (const point of [...this.points].sort((a, b) => a.solid - b.solid)) {
      const dimmed = this.highlighted !== null && !point.names.includes(this.highlighted);
      pen.globalAlpha = dimmed ? 0.07 : point.solid || point.ring ? 1 : 0.5;
      pen.fillStyle = pen.strokeStyle = point.colour;
      pen.beginPath();
      pen.arc(...this.place(point), size * (point === this.marked ? 2.2 : point.solid ? 1.25 : 0.9), 0, 2 * Math.PI);
      if (point.ring) pen.stroke();
      else pen.fill();
    }
  }

  get #scale() {
    return [this.width, this.height].map((side) => (side - 2 * MARGIN) * this.#zoom);
  }

  #look(...centre) {
    const edge = 0.5 / this.#zoom;
    this.#centre = centre.map((at) => Math.min(Math.max(at, edge), 1 - edge));
    this.update();
  }

  #least(cost, limit) {
    let best = null;
    for (const point of this.points) if (cost(point) < limit) [best, limit] = [point, cost(point)];
    return best;
  }
}
