// One run: its findings, the reference beside what happened, and its timeline.

/** Gives the view, and a function that points at the call or finding named in the address. */
function runView(id) {
  const detail = DETAILS.get(id);
  const row = RUNS.find((run) => run.id === id);
  if (!detail) return { view: [runNavigation(id), row ? briefRun(row) : unknownRun(id)], point: () => {} };
  const { result, timeline } = detail;
  const linkTo = (call, label) => runLink(id, label, { call });
  const { list, elements } = timelineView(detail, linkTo);
  const toTimeline = (finding) =>
    entryOf(finding, timeline) &&
    runLink(id, finding.call_index === null ? "in the timeline" : `call #${finding.call_index}`, {
      finding: finding.id,
      to: "timeline",
    });
  const items = new Map(result.findings.map((finding) => [finding, findingItem(finding, toTimeline(finding))]));
  const groups = [...Map.groupBy(result.findings, (finding) => `${severityOf(finding)} ${finding.check}`).values()].map(
    (same) =>
      groupOf(
        severityOf(same[0]),
        same[0].check,
        same.length > 1 && `${amount(same.length)} times`,
        same.map((finding) => items.get(finding)),
        same,
      ),
  );
  const toggleAll = ({ target }) => {
    const open = target.textContent === "Open all";
    for (const each of document.querySelectorAll("#timeline details")) each.open = open;
    target.textContent = open ? "Close all" : "Open all";
  };
  const view = [
    runNavigation(id),
    runHeading(result, runFacts(detail)),
    detail.gaps.length > 0 &&
      h(
        "div.callout.doubt",
        badge("unknown", "Evidence is missing from the traces"),
        h(
          "ul",
          detail.gaps.map((gap) => h("li", gap)),
        ),
      ),
    groups.length > 0 &&
      section("run-findings", "Findings", h("div.stack", groups), leftOut(items.size, result.findings_total)),
    detail.references.length > 0 &&
      section(
        "reference",
        "Reference and what happened",
        detail.references.map((each) => referenceTable(each, timeline, linkTo)),
      ),
    section("timeline", "Timeline", h("button.corner", { onclick: toggleAll }, "Open all"), panel(null, list)),
    runScores(result),
    documentsSection(detail),
  ];
  const point = ({ call, finding: wanted, to }) => {
    const finding = result.findings.find((each) => each.id === wanted);
    const entry = finding
      ? entryOf(finding, timeline)
      : timeline.find((each) => call !== undefined && each.call === Number(call));
    if (finding && to !== "timeline") items.get(finding).closest("details").open = true;
    else reveal(elements.get(entry));
  };
  return { view, point };
}

function runNavigation(id) {
  const at = runTable.listed.findIndex((run) => run.id === id);
  const step = (by, label) =>
    at >= 0 &&
    runTable.listed[at + by] &&
    h("a.button", { href: address({ run: runTable.listed[at + by].id }), rel: by > 0 ? "next" : "prev" }, label);
  return h(
    "nav.steps",
    { "aria-label": "Other runs" },
    h("a.button", { href: home.address, id: "back" }, "← Report"),
    h("span.faint", at >= 0 && `${amount(at + 1)} of ${amount(runTable.listed.length)}`),
    step(-1, "Previous"),
    step(1, "Next"),
  );
}

function runHeading({ id, task, trial, verdict }, facts) {
  return h(
    `div.run-heading.${toneOf(verdict)}`,
    h("h1", badge(verdict), h("span", task === null ? "Run" : runName(task, trial))),
    h("p.mono.faint", id),
    factList(facts),
  );
}

function runFacts({ result, conversation_id: conversation, service }) {
  return [
    ["Outcome", result.outcome],
    [
      "Tool calls",
      `${amount(result.calls_used)}${result.calls_needed === null ? "" : ` used, ${amount(result.calls_needed)} needed`}`,
    ],
    ["Time", seconds(result.seconds)],
    [
      "Tokens",
      result.input_tokens === null ? null : `${amount(result.input_tokens)} in, ${amount(result.output_tokens)} out`,
    ],
    ["Cost", usd(result.cost_usd)],
    [
      "Wasted",
      result.waste && [
        counted(result.waste.calls, "call"),
        result.waste.seconds !== null && `, ${seconds(result.waste.seconds)}`,
      ],
    ],
    ["Started (UTC)", moment(result.started_at)],
    ["Service", service],
    ["Conversation", conversation],
  ];
}

function briefRun(run) {
  const facts = [
    ["Outcome", run.outcome],
    ["Tool calls", amount(run.used)],
    ["Time", seconds(run.seconds)],
    ["Tokens", amount(run.tokens)],
    ["Cost", usd(run.cost)],
    ["Started (UTC)", moment(run.time)],
  ];
  const faults = run.faults.map(([check, severity, ...tools]) =>
    h("p.pin", badge(severity), h("b.mono", check), tools.join(", ")),
  );
  return [
    runHeading(run, facts),
    faults.length > 0 && section("run-findings", "Findings", panel(null, faults)),
    howToSee("This run's timeline is left out, to keep the file small.", run.id),
  ];
}

function unknownRun(id) {
  return [h("div.run-heading", h("h1", "No such run here")), howToSee("This page does not have that run.", id)];
}

function howToSee(cause, id) {
  // The id may come from the address, and this line is made to be pasted into a shell.
  return h(
    "div.callout",
    h("p", cause, " To see it:"),
    h("pre", `otel-eval show SOURCE --run ${/^\w[\w-]*$/.test(id) ? id : "ID"}`),
  );
}

function findingItem(finding, link) {
  const values = h("div.values", valueBlock("Expected", finding.expected), valueBlock("Actual", finding.actual));
  const compared =
    finding.expected !== null && finding.actual !== null && h("details", h("summary", "Expected and actual"), values);
  const span = finding.span_ids.length > 0 && h("span.faint.mono", `span ${finding.span_ids[0]}`);
  return h("li", h("p.message", finding.message), h("p.place", effectOf(finding), span, link), compared);
}

function callText(name, args, most = 600) {
  const shown = args?.length > most + 20 ? `${args.slice(0, most)}…` : args;
  return [h("b", name), args !== undefined && args !== "{}" && h("span.arguments", ` ${shown}`)];
}

/** Of long arguments, only those that differ. `side` is 1 for what was expected, and 2 for what came. */
function argumentsOf(name, args, differences, side) {
  if (!differences) return callText(name, args, 110);
  return [
    h("b", name),
    differences.map((each) => h("div.arguments", each[0] && `${each[0]}: `, h("mark", each[side]))),
  ];
}

/** Calls that the reference neither asks for nor minds take one row between them. */
function withAllowedTogether(pairs) {
  const rows = [];
  for (const pair of pairs) {
    if (pair.fit !== "allowed") rows.push(pair);
    else if (Array.isArray(rows.at(-1))) rows.at(-1).push(pair);
    else rows.push([pair]);
  }
  return rows;
}

function referenceTable({ label, any_order: anyOrder, pairs, pairs_total: total }, timeline, linkTo) {
  const calls = new Map(timeline.map((entry) => [entry.call, entry]));
  const rows = withAllowedTogether(pairs).map((pair) => {
    if (Array.isArray(pair)) {
      const links = pair.map(({ call }) => h("span", linkTo(call, `#${call}`), " ", calls.get(call)?.name));
      return h("tr.allowed", h("td"), h("td", "not required"), h("td", h("span.links", links)));
    }
    const call = pair.call !== undefined && (calls.get(pair.call) ?? {});
    const steps = (pair.steps ?? []).map((step, at) => [
      at > 0 && h("i", " or "),
      argumentsOf(step.tool, step.arguments, pair.differences, 1),
      step.result && ` → ${step.result}`,
    ]);
    const expected = pair.subject
      ? [h("b", pair.subject), " ", h("span.arguments", pair.expected)]
      : [steps, pair.optional && h("i", " (optional)")];
    const happened = pair.subject
      ? h(pair.subject === "Final state" ? "span.arguments" : "span.prose", pair.actual ?? h("i", "none seen"))
      : call
        ? [
            linkTo(pair.call, `#${pair.call}`),
            " ",
            argumentsOf(call.name ?? "", call.arguments, pair.differences, 2),
            call.status && call.status !== "ok" && [" ", badge(call.status)],
          ]
        : h("i", "no such call");
    return h(`tr.${toneOf(pair.fit)}`, h("td", expected), h("td", pair.fit && badge(pair.fit)), h("td", [happened]));
  });
  const head = h(
    "tr",
    h("th", anyOrder ? "Reference, in any order" : "Reference"),
    h("th", "Fit"),
    h("th", "What happened"),
  );
  return panel(label, h("table.reference", h("thead", head), h("tbody", rows)), leftOut(pairs.length, total));
}

function runScores({ scores, metrics }) {
  const tiles = Object.entries(scores).map(([name, value]) => {
    const { method, model, min, cause } = Object.hasOwn(metrics, name) ? metrics[name] : {};
    const how = [name !== "weighted" && method, model, typeof min === "number" && `min ${min}`]
      .filter(Boolean)
      .join(", ");
    return (
      (value !== null || method) &&
      scoreTile(
        name,
        value,
        score,
        [how, cause].map((text) => text && h("span.faint", withCode(text))),
      )
    );
  });
  const evidence = Object.entries(metrics).map(
    ([name, metric]) => metric.evidence.length > 0 && evidenceGroup(name, metric),
  );
  return tiles.some(Boolean) && section("run-scores", "Scores", h("div.tiles", tiles), evidence);
}

function evidenceGroup(name, { value, lowest_turn: lowest, min, evidence, evidence_total: total }) {
  const rows = evidence.map((each) => [
    each.text,
    each.note && each.value < 1 ? badge("warning", h("span.prose", each.note)) : each.note,
    score(each.value),
  ]);
  const isLow = min !== null && value !== null && (lowest ?? value) < min;
  const summary = h("summary", h("b.mono", name), h("span.faint", "what it rests on"));
  return h(
    "details.group",
    { open: isLow },
    summary,
    table(`Evidence for ${name}`, ["Evidence", "Note", "Holds#"], rows),
    leftOut(rows.length, total),
  );
}

function documentsSection({ documents, documents_total: total }) {
  const draw = (shown) =>
    h(
      "ol.documents",
      shown.map(([id, text]) => h("li", id && h("b.mono", id), h("p", text))),
    );
  return (
    DATA.content &&
    total > 0 &&
    section("documents", "Retrieved passages", panel(null, firstFew(documents, draw, 5, total)))
  );
}
