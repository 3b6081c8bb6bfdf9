// The JSON that hookline writes into a page.

/**
 * @typedef {object} PieceRow
 * @property {number} track
 * @property {number} level
 * @property {number} start_ns
 * @property {number} end_ns
 * @property {number} longest_ns
 *
 * @typedef {object} KindRow
 * @property {string} state
 * @property {string} reason
 * @property {string} syscall
 * @property {string} irq
 * @property {number} subject
 * @property {number} total_ns
 * @property {number} count
 *
 * @typedef {object} ThreadRow
 * @property {number} pid
 * @property {number} tid
 * @property {string} comm
 * @property {string} process
 * @property {string} command empty if it is not known
 * @property {number} start_ns
 * @property {number} end_ns
 * @property {number} track
 * @property {{track: number, is_instant: boolean}[]} marks
 *
 * Who woke a thread, or had a CPU. thread and stack are -1 if there is none.
 * @typedef {{context: string, thread: number, stack: number, tid: number, comm: string}} Party
 *
 * place is the service in words, such as "nginx:8080".
 * @typedef {{service: string, address: string, protocol: string, name: string, place: string}} EndpointRow
 *
 * callee is the endpoint further down that the time was spent in, if any. stack may be -1.
 * @typedef {{what: string, callee: string, stack: number}} StepRow
 *
 * @typedef {object} Index
 * @property {string} tool
 * @property {number} start_ns
 * @property {number} window_ns
 * @property {boolean} is_light
 * @property {number} wall_start_ns
 * @property {number} events
 * @property {number} lost_events
 * @property {string[]} warnings
 * @property {{host: string, kernel: string, cpu_model: string, target: string}} facts
 * @property {{waits: number, samples: number, requests: number, slowest: number}} lists
 * @property {{track: number, comm: string}} [path]
 * @property {Hist} requests
 * @property {ThreadRow[]} threads
 * @property {{cpu: number, slices: number, irqs: number}[]} cpus
 * @property {KindRow[]} kinds
 * @property {Party[]} parties
 * @property {string[]} names
 * @property {EndpointRow[]} endpoints
 * @property {StepRow[]} steps
 * @property {string[]} documents
 * @property {PieceRow[]} segments
 * @property {{start_ns: number, end_ns: number}[]} summarised
 *
 * Innermost first. A place is a user frame's source line or binary. own is the index of the
 * application's innermost user frame, or -1.
 * @typedef {{kernel: string[], user: string[], places?: string[], own?: number}} Stack
 *
 * @typedef {object} Account
 * @property {number} lifetime_ns
 * @property {number} syscalls
 * @property {number} faults
 * @property {Record<string, number>} time_ns
 * @property {Record<string, number>} blocked_ns
 *
 * @typedef {object} Report
 * @property {Account} total
 * @property {(Account & {pid: number, tid: number, comm: string, cpu_ns: number})[]} threads
 * @property {{comm: string}[]} processes
 * @property {{name: string, count: number, total_ns: number}[]} syscalls
 *
 * @typedef {object} Finding
 * @property {string} kind
 * @property {number} cost_ns
 * @property {number} latency_ns
 * @property {string[]} endpoints
 * @property {{function: string, file: string, line: number} | null} code
 * @property {string} summary
 * @property {string} advice
 * @property {string} [command]
 * @property {Record<string, any>} evidence
 *
 * @typedef {object} Hist
 * @property {number} count
 * @property {number} total_ns
 * @property {number} p50_ns
 * @property {number} p90_ns
 * @property {number} p99_ns
 * @property {number} max_ns
 * @property {{low_ns: number, high_ns: number, count: number}[]} buckets
 */
export {};
