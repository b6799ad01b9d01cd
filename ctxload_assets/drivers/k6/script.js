// Replays `plan.json`, a load test made by ctxload. It needs only k6:
//
//     k6 run --no-usage-report -e TARGET=http://localhost:8080 script.js
//
// A VU is not a user here. Each of the few VUs starts its share of the plan's sessions on schedule and plays
// them side by side, each with its own cookies, so no arrival is ever dropped for want of a VU.

import { SharedArray } from "k6/data";
import exec from "k6/execution";
import http from "k6/http";
import { Counter } from "k6/metrics";

const TARGET = (__ENV.TARGET || "").replace(/\/+$/, "");
const SHARES = Number(__ENV.CTXLOAD_WORKERS || 4);
const TIMEOUT_MS = 1000 * Number(__ENV.CTXLOAD_TIMEOUT_S || 30);
const RECORDING = Boolean(__ENV.CTXLOAD_RESULTS);
const MAX_SESSIONS = 50000;
const TICK_MS = 100;
const ENCODE = {
  raw: (text) => text,
  url: (text) =>
    encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`),
  json: (text) => JSON.stringify(text).slice(1, -1),
};

// Only the first VU parses the plan. The others take its requests and sessions as they need them.
let parsed;
const whole = () => (parsed ??= JSON.parse(open(__ENV.CTXLOAD_PLAN || "./plan.json")));
const shared = (name, make) => new SharedArray(name, () => make(whole()).map((item) => JSON.stringify(item)));
const PLAN = JSON.parse(shared("plan", (plan) => [outline(plan)])[0]);
const REQUESTS = shared("requests", (plan) => rowsOf(plan.requests));
const POOLS = PLAN.groups.map((_, at) => shared(`pool ${at}`, (plan) => sessionsOf(plan.groups[at])));
const EDGES = PLAN.edges_s;
parsed = undefined;

const missingValues = new Counter("missing_values");

export const options = {
  scenarios: {
    replay: {
      executor: "per-vu-iterations",
      vus: SHARES,
      iterations: 1,
      maxDuration: `${Math.ceil(PLAN.end_s - EDGES[0] + (3 * TIMEOUT_MS) / 1000)}s`,
    },
  },
  maxRedirects: 0,
  // These two also limit how many idle connections a VU keeps.
  batch: MAX_SESSIONS,
  batchPerHost: MAX_SESSIONS,
  // Otherwise k6 logs the URL of each failed request, with any secret in it.
  throw: true,
  discardResponseBodies: true,
};

function outline(plan) {
  const groups = plan.groups.map(({ id, users, sessions, phase, running }) => ({ id, users, sessions, phase, running }));
  return { ...plan, requests: null, groups };
}

function rowsOf(columns) {
  const { method, url, template, recipe, endpoint, host, usual, sent } = columns;
  return url.map((_, at) => [method[at], url[at], template[at], recipe[at], endpoint[at], host[at], usual[at], sent[at]]);
}

function sessionsOf(group) {
  let end = 0;
  return group.lengths.map((length) => {
    end += length;
    return ["request", "think_ms", "response_ms", "opens"].map((column) => group[column].slice(end - length, end));
  });
}

export function setup() {
  const { executionSegment, executionSegmentSequence } = exec.test.options;
  if (!/^https?:\/\/[^/]/.test(TARGET)) {
    exec.test.abort("No target. Give one like this: -e TARGET=http://localhost:8080");
  }
  if (executionSegment && executionSegment !== "0:1" && !executionSegmentSequence) {
    exec.test.abort("A segment needs --execution-segment-sequence, or instances would play the same sessions.");
  }
  for (const value of Object.values(PLAN.values)) {
    if (value.kind === "env" && __ENV[value.text] === undefined) {
      exec.test.abort(`The variable ${value.text} is not set. The annotations take a value from it.`);
    }
  }
}

// This VU's part of the test.
let index = 0;
let zeroMs = 0;
let started = 0;
let playing = 0;
let rows = "";
const counters = new Map();
const requests = [];

const now = () => (Date.now() - zeroMs) / 1000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function prepare(number) {
  const [method, url, template, recipeAt, endpoint, host, usual, sent] = JSON.parse(REQUESTS[number]);
  const { headers, body, extract, expect } = PLAN.recipes[recipeAt];
  const base = host ? PLAN.targets[host] : TARGET;
  const params = {
    headers: { "Accept-Encoding": "gzip, deflate, br" },
    tags: { name: PLAN.endpoints[endpoint] },
    timeout: TIMEOUT_MS,
  };
  if (expect.length || usual.length) {
    params.responseCallback = http.expectedStatuses(...(expect.length ? expect : [{ min: 100, max: 399 }, ...usual]));
  }
  if (extract.some(({ source }) => source === "regex" || source === "json")) params.responseType = "text";
  const fixed = !template && !body && !headers.length;
  const address = joined(base, url);
  return { number, method, base, address, template, headers, body, extract, expect, usual, sent, params, fixed };
}

// Without the slash, a URL such as `@elsewhere` would change the host.
const joined = (base, url) => (url[0] === "/" ? base + url : `${base}/${url}`);

class Session {
  constructor(group) {
    this.number = started++ * SHARES + index;
    this.label = `,${this.number},${group},`;
    this.jar = new http.CookieJar();
    this.values = new Map();
  }

  // Undefined for a value that no answer has given yet.
  value(name, drawn) {
    if (this.values.has(name)) return this.values.get(name);
    if (!drawn.has(name) && Object.hasOwn(PLAN.values, name)) {
      const source = PLAN.values[name];
      drawn.set(name, String(this.draw(name, source)));
      if (source.per_session) this.values.set(name, drawn.get(name));
    }
    return drawn.get(name);
  }

  draw(name, { kind, choices, low, high, text }) {
    switch (kind) {
      case "row":
        return choices[this.number % choices.length];
      case "list":
        return choices[Math.floor(Math.random() * choices.length)];
      case "counter":
        counters.set(name, (counters.get(name) ?? -1) + 1);
        return low + counters.get(name) * SHARES + index;
      case "random":
        return low + Math.floor(Math.random() * (high - low + 1));
      case "date":
        return dated(text, Math.floor(Date.now() / 1000) + low);
      case "env":
        return __ENV[text];
      default:
        return crypto.randomUUID();
    }
  }

  fill(template, drawn) {
    let text = "";
    for (const part of template) {
      const value = typeof part === "string" ? part : this.value(part[0], drawn);
      if (value === undefined) return undefined;
      text += typeof part === "string" ? part : ENCODE[part[1]](value);
    }
    return text;
  }

  // The request with its values filled in, or undefined if one is missing.
  complete(request) {
    const drawn = new Map();
    const headers = { ...request.params.headers };
    for (const [name, template] of request.headers) {
      // A token that the login will give cannot be in the login's own headers.
      const text = this.fill(template, drawn);
      if (text !== undefined) headers[name] = text.replace(/[\x00-\x1f\x7f]+/g, " ").trim();
    }
    const url = request.template && this.fill(request.template, drawn);
    const body = request.body && this.fill(request.body, drawn);
    if (url === undefined || body === undefined) return undefined;
    const address = url === null ? request.address : joined(request.base, url);
    return { address, body, params: { ...request.params, headers } };
  }

  // Sends the request, and calls `next` with the time of its answer.
  send(request, due, sent, next) {
    const message = request.fixed ? request : this.complete(request);
    if (!message) {
      missingValues.add(1, request.params.tags);
      this.record(request, due, sent, 0, "");
      return setTimeout(next, 0, sent);
    }
    // k6 has read the parameters by the time the call returns, so sessions can share them.
    message.params.jar = this.jar;
    http.asyncRequest(request.method, message.address, message.body, message.params).then(
      (response) => {
        if (RECORDING) {
          const timings = response.timings;
          this.record(request, due, sent, response.status, Math.round(100 * (timings.blocked + timings.duration)) / 100);
        }
        for (let at = 0; at < request.extract.length; at++) {
          const found = extracted(request.extract[at], response, this.jar);
          if (found !== undefined) this.values.set(request.extract[at].name, found);
        }
        next(now());
      },
      () => {
        this.record(request, due, sent, 0, Math.round((now() - sent) * 1000));
        next(now());
      },
    );
  }

  record({ number, expect, usual }, due, sent, status, ms) {
    if (!RECORDING) return;
    const right = expect.length ? expect.includes(status) : (status > 0 && status < 400) || usual.includes(status);
    rows += `${sent}${this.label}${number},${status},${ms},${Math.round((sent - due) * 1000)},${right ? 1 : 0}\n`;
  }

  // Callbacks, because k6's engine takes far longer to resume an async function than to call a plain one.
  play([steps, thinkMs, responseMs, opens], first, start, waitS, done) {
    let opening = opens[first] ? 0 : PLAN.start.length;
    let step = first;
    const advance = (due) => {
      while (opening < PLAN.start.length || step < steps.length) {
        const starting = opening < PLAN.start.length;
        const number = starting ? PLAN.start[opening++] : steps[step];
        const request = (requests[number] ??= prepare(number));
        if (!starting) due += step++ > first ? thinkMs[step - 1] / 1000 : waitS;
        if (request.sent) return attempt(request, due);
        due += responseMs[step - 1] / 1000;
      }
      done();
    };
    const attempt = (request, due) => {
      const time = now();
      if (time >= PLAN.end_s) done();
      else if (due > time) setTimeout(attempt, Math.ceil((Math.min(due, PLAN.end_s) - time) * 1000), request, due);
      else this.send(request, due, time, advance);
    };
    advance(start);
  }
}

function dated(layout, epoch) {
  const [Y, m, d, H, M, S] = new Date(epoch * 1000).toISOString().split(/\D/);
  return layout.replace(/%([YmdHMSs])/g, (_, field) => ({ Y, m, d, H, M, S, s: epoch })[field]);
}

const patterns = new Map();

// Annotations are in Python's syntax, which differs in leading flags, named groups and anchors.
function pattern(source) {
  if (!patterns.has(source)) {
    const [, flags = "", rest] = /^(?:\(\?([ims]+)\))?([^]*)$/.exec(source);
    const spelled = { "\\A": "^", "\\Z": "$" };
    const text = rest.replace(/\\.|\(\?P<\w+>/g, (part) => (part[0] === "(" ? "(" : (spelled[part] ?? part)));
    patterns.set(source, new RegExp(text, flags));
  }
  return patterns.get(source);
}

function extracted({ source, key, path }, response, jar) {
  if (source === "regex") {
    const found = pattern(key).exec(response.body ?? "");
    return found ? found[found.length > 1 ? 1 : 0] : undefined;
  }
  if (source === "header") {
    const headers = response.headers;
    return headers[Object.keys(headers).find((name) => name.toLowerCase() === key.toLowerCase())];
  }
  if (source === "cookie") return response.cookies[key]?.[0]?.value ?? jar.cookiesForURL(response.url)[key]?.[0];
  const follow = (text) =>
    path.reduce((node, step) => (node instanceof Object && Object.hasOwn(node, step) ? node[step] : undefined), JSON.parse(text));
  try {
    const found = follow(response.body);
    if (Number.isInteger(found) && !Number.isSafeInteger(found)) {
      // A number keeps only 53 bits, and ids are often longer.
      return follow(response.body.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (part) => (part[0] === '"' ? part : `"${part}"`)));
    }
    return typeof found === "string" ? found : JSON.stringify(found);
  } catch {
    return undefined;
  }
}

// A closed group's sessions go to its users in turn, and its users to the shares.
const usersOf = (group, step) => (PLAN.model === "closed" ? Math.max(1, Math.ceil(group.users[step])) : Infinity);
const isMine = (group, step, n) => ((n % usersOf(group, step)) + group.phase) % SHARES === index;

function myUsers(group) {
  const time = now();
  while (group.step < group.users.length - 1 && EDGES[group.step + 1] <= time) group.step++;
  const first = (index + SHARES - (group.phase % SHARES)) % SHARES;
  return Math.max(1, Math.ceil((usersOf(group, group.step) - first) / SHARES));
}

// This VU's sessions in order: the start, the place in the pool, the first step, and the wait for it.
function* arrivals(group, poolSize) {
  const { jitter } = PLAN;
  let running = group.running.map((session, n) => [n, ...session]);
  let n = 0;
  for (let step = 0; step < group.sessions.length; step++) {
    const [start, end] = [EDGES[step], EDGES[step + 1]];
    const due = [];
    for (const last = n + group.sessions[step]; n < last; n++) {
      if (isMine(group, step, n)) {
        due.push([start + (end - start) * jitter[(n + group.phase) % jitter.length], n % poolSize, 0, 0]);
      }
    }
    for (const [number, joins, session, first, dueS] of running) {
      if (joins < end && isMine(group, step, number)) due.push([joins, session, first, dueS - joins]);
    }
    running = running.filter(([, joins]) => joins >= end);
    yield* due.sort((one, other) => one[0] - other[0]);
  }
}

// Starts the group's sessions that are due. Timers and ending sessions call it again.
function starter(plan, pool) {
  const group = { ...plan, step: 0 };
  const waiting = arrivals(group, pool.length);
  const sessions = [];
  let next = waiting.next().value;
  let [active, blocked, freed] = [0, false, -Infinity];
  const ended = () => {
    active--;
    playing--;
    if (blocked) start();
  };
  const start = () => {
    if (blocked) [blocked, freed] = [false, PLAN.model === "closed" ? now() : freed];
    for (let time = now(); next && time < PLAN.end_s && next[0] < PLAN.end_s; ) {
      const [due, session, first, waitS] = next;
      if (due > time) return void setTimeout(start, Math.ceil((due - time) * 1000));
      if (playing >= MAX_SESSIONS || (PLAN.model === "closed" && active >= myUsers(group))) return void (blocked = true);
      next = waiting.next().value;
      active++;
      playing++;
      sessions[session] ??= JSON.parse(pool[session]);
      new Session(group.id).play(sessions[session], first, Math.max(due, freed), waitS, ended);
    }
  };
  start();
  return () => blocked && start();
}

export default async function () {
  index = exec.vu.idInTest - 1;
  zeroMs = exec.scenario.startTime - Math.round(EDGES[0] * 1000);
  if (RECORDING) rows = `${zeroMs / 1000},0,0,-1,0,0,0,1\n`;
  const retries = PLAN.groups.map((group, at) => starter(group, POOLS[at]));
  do {
    await sleep(TICK_MS);
    // A closed group may have gained users.
    for (const retry of retries) retry();
    // k6 cannot write files, so the rows go wherever --console-output sends them.
    if (rows) console.log(rows.slice(0, -1));
    rows = "";
  } while (playing || now() < PLAN.end_s);
}
