// Each service's endpoints; the chosen one's slowest requests; and one of those across its tiers.
import { captioned, card, element, fill } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { histogram } from "#viewer/histogram.js";
import { keyOf } from "#viewer/request.js";
import { field, sortableTable } from "#viewer/table.js";
import { waterfall } from "#viewer/waterfall.js";

/** @import { Request } from "#viewer/request.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { EndpointRow, Hist } from "#viewer/types.js" */
/**
 * @typedef {object} Endpoint
 * @property {string} service
 * @property {string} address
 * @property {string} protocol
 * @property {number} nested
 * @property {string} name
 * @property {Hist} latency
 * @property {Hist} first_chunk
 * @property {Hist} chunk_gap
 * @property {object[]} causes
 * @property {object[]} calls
 */

const FIRST_ROWS = 10;
const FIRST_REQUESTS = 5;

/** @param {Endpoint} endpoint */
function summaryCards({ latency, first_chunk, chunk_gap, causes, calls }) {
  const causeColumns = [
    field("what", "cause"),
    field("endpoint", "in"),
    field("median_ns", "median request"),
    field("slowest_ns", "slowest 1%"),
    field("total_ns"),
  ];
  const callColumns = [
    field("service"),
    field("name", "call"),
    field("count", "calls"),
    field("per_request", "for each request"),
    field("total_ns"),
  ];
  const isStreamed = chunk_gap.count > 0;
  return [
    card(
      "Where the endpoint's time goes",
      sortableTable(causeColumns, causes, { firstRows: FIRST_ROWS }),
    ),
    calls.length > 0 &&
      card("Its calls", sortableTable(callColumns, calls, { firstRows: FIRST_ROWS })),
    element("div", "cards", [
      card("Its latency", histogram(latency)),
      isStreamed && card("To the first chunk", histogram(first_chunk)),
      isStreamed && card("Between chunks", histogram(chunk_gap)),
    ]),
  ];
}

/** @param {Request} request */
function largestStep({ steps: [step], start, end }) {
  return step && `${format.share(step.ns / (end - start))} ${step.what}`;
}

/** @type {import("#viewer/table.js").Column<Request>[]} */
const REQUEST_COLUMNS = [
  { heading: "start", value: ({ start }) => start, show: (ns) => format.moment(ns, 1e3) },
  { heading: "time", value: ({ start, end }) => end - start, show: format.duration },
  { heading: "unread", value: ({ start, read }) => read - start, show: format.duration },
  {
    heading: "calls",
    value: ({ calls, unlistedCalls }) => calls.length + unlistedCalls,
    show: format.count,
  },
  { heading: "reply", value: ({ outcome }) => outcome || undefined },
  { heading: "largest step", value: largestStep },
];

/**
 * The endpoint's slowest, and the tree of the one that is chosen.
 * @param {Session} session
 * @param {EndpointRow | undefined} endpoint
 */
async function requestCards(session, endpoint) {
  const { trace } = session;
  const slowest = (await trace.slowest.within(0, Infinity))
    .filter(({ values }) => trace.index.endpoints[values[0]] === endpoint)
    .sort((left, right) => right.end - right.start - (left.end - left.start))
    .map((item) => trace.request(item));
  if (!endpoint || !slowest.length) return [];
  const key = session.notes.get("requests.request");
  const [start, end] = key?.split("-").map(Number) ?? [];
  const first =
    slowest.find((request) => keyOf(request) === key) ??
    (key ? await trace.findRequest({ start, end }) : undefined) ??
    slowest[0];
  const holder = element("div", "contents");
  /** @param {Request} request */
  const show = async (request) => {
    const caption = `${request.name} at ${format.moment(request.start, 1e3)}. Choose a row for its steps.`;
    fill(holder, captioned("One request", caption, await waterfall(session, request)));
  };
  /** @param {Request} request */
  const onChoose = async (request) => {
    session.note("requests.request", keyOf(request));
    await show(request);
    holder.firstElementChild?.scrollIntoView({ block: "nearest" });
  };
  await show(first);
  const table = sortableTable(REQUEST_COLUMNS, slowest, {
    onChoose,
    chosen: first,
    firstRows: FIRST_REQUESTS,
  });
  return [captioned("Slowest requests", `${endpoint.place} ${endpoint.name}`, table), holder];
}

/** @param {Endpoint | EndpointRow} endpoint */
const identityOf = ({ service, address, protocol, name }) =>
  JSON.stringify([service, address, protocol, name]);

/** @param {Session} session */
export async function requestsTab(session) {
  const { documents, index } = session.trace;
  /** @type {{endpoints: Endpoint[], warnings: string[]}} */
  const { endpoints = [], warnings = [] } = (await documents.get("requests")) ?? {};
  if (!endpoints.length)
    return [card("Endpoints", element("p", "muted", "This trace has no requests."))];
  const numbers = new Map(index.endpoints.map((row, number) => [identityOf(row), number]));
  /** @param {Endpoint} endpoint */
  const numberOf = (endpoint) => numbers.get(identityOf(endpoint)) ?? -1;
  const holder = element("div", "contents");
  /** @param {Endpoint} endpoint */
  const show = async (endpoint) =>
    fill(
      holder,
      await requestCards(session, index.endpoints[numberOf(endpoint)]),
      summaryCards(endpoint),
    );
  /** @param {Endpoint} endpoint */
  const onChoose = async (endpoint) => {
    session.note("requests.endpoint", String(numberOf(endpoint)));
    session.note("requests.request", "");
    await show(endpoint);
    holder.firstElementChild?.scrollIntoView({ block: "nearest" });
  };
  const chosen =
    endpoints.find(
      (endpoint) => String(numberOf(endpoint)) === session.notes.get("requests.endpoint"),
    ) ??
    endpoints.find(({ nested, latency }) => nested < latency.count / 2) ??
    endpoints[0];
  await show(chosen);
  /** @type {import("#viewer/table.js").Column<Endpoint>[]} */
  const columns = [
    { heading: "service", value: (row) => index.endpoints[numberOf(row)]?.place ?? row.service },
    field("name", "endpoint"),
    field("latency.count", "requests"),
    field("errors"),
    ...["p50_ns", "p99_ns", "max_ns", "total_ns"].map((key) => field(`latency.${key}`)),
  ];
  const table = sortableTable(columns, endpoints, { onChoose, chosen, firstRows: FIRST_ROWS });
  const caption = "From a request's arrival to the last byte of its reply.";
  const notices = warnings
    .filter((warning) => !index.warnings.includes(warning))
    .map((warning) => element("p", "notice", warning));
  return [captioned("Endpoints", caption, table, notices), holder];
}
