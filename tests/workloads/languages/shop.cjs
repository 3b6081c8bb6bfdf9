// A worker thread that waits inside JavaScript functions.
const { Worker, isMainThread } = require("worker_threads");

function serveOrders() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
}

function openShop() {
  for (let order = 0; order < 5; order++) serveOrders();
}

if (isMainThread) new Worker(__filename);
else openShop();
