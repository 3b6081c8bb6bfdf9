// Every test, in one process, so that they share one browser.
import "./trace.test.js";
import "./compare.test.js";
import "./server.test.js";
import "./shop.test.js";
import "./standalone.test.js";
