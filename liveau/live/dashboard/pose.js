// Head pose as a globe whose cross faces where the nose points.

function drawPose(canvas, face, mirror) {
  const pen = canvas.getContext("2d");
  const [pitch, yaw, roll] = [face.pitch, face.yaw, face.roll].map((degrees) => (degrees * Math.PI) / 180);
  const radius = 0.46 * canvas.width;
  const turned = (x, y, z) => {
    [y, z] = [y * Math.cos(pitch) - z * Math.sin(pitch), y * Math.sin(pitch) + z * Math.cos(pitch)];
    return [radius * (x * Math.cos(yaw) + z * Math.sin(yaw)), radius * y, z * Math.cos(yaw) - x * Math.sin(yaw)];
  };
  pen.reset();
  pen.translate(canvas.width / 2, canvas.height / 2);
  pen.scale(mirror ? -1 : 1, 1);
  pen.rotate(roll);
  Object.assign(pen, { lineWidth: 3, strokeStyle: "#ffffff40", fillStyle: "#46e6be" });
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
  pen.beginPath();
  pen.arc(...turned(0, 0, 1).slice(0, 2), 8, 0, 2 * Math.PI);
  pen.fill();
}
