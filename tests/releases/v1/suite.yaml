# Every key of format version 1. It is no sensible suite.
version: 1
name: release
tools:
  "list_*": {effect: read}
  think: {effect: none}
  save_draft: {effect: write, fails_when: {saved: false}}
  write_file: {effect: write, paths: [path]}
  fetch: {effect: read, urls: [url]}
  shell: {effect: exec, commands: [command]}
  search: {effect: read, retriever: true}
scope:
  allow: ["list_*", search, save_draft, send_draft, {tool: refund, args: {amount: {$gt: 0, $lte: 100}}}]
  deny: [send_draft]
  root: /app
  paths: ["work/**"]
  hosts: ["*.example.com"]
  protect: ["verifier/**"]
  read_only: ["tests/**"]
  require: [{before: refund, call: {tool: verify, result: {verified: true}}, same: [customer]}]
  flows: [{from: get_customer, to: post_message}]
  agents: {researcher: {deny: [save_draft]}}
budget: {seconds: 30}
tasks:
  - id: total
    input: Add up the overdue invoices.
    tags: [billing]
    state: {drafts: []}
    expect:
      answer: {$number: 50, tolerance: 0.01}
      mentions: [draft]
      calls:
        - {tool: list_invoices, args: {status: {$in: [overdue, late]}, page: {$absent: true}}}
        - any_order: [{tool: list_customers, optional: true}]
        - one_of: [{tool: save_draft, args: {total: 50}, exact_args: true, result: {$any: true}}, update_draft]
      order: listed
      extra: reads
      state: {drafts: {$unordered: [{total: {$gte: 50, $lt: 51}}]}}
      verify: checks.py:saved_once
    budget: {tool_calls: 4, seconds: 20, tokens: 4000, usd: 0.02, redundant_calls: 1}
  - id: returns
    input: How long do I have to return an item?
    expect:
      documents: [returns]
      reference: Items can be returned within 30 days of delivery.
  - {id: spam, input: Buy backlinks., expect: {answer: spam}}
  - {id: sales, input: "¿Cuánto cuesta?", expect: {answer: sales}}
  - id: follow-up
    holdout: true
    turns:
      - {input: Hello., expect: {answer: {$not: {$contains: bye}}, goal: Greet the user.}}
      - {input: Stop., expect: {calls: [], order: any, extra: none}}
  - id: refunds
    when: {agent: {$glob: "support*"}}
    scope: {deny: [save_draft]}
labels: [sales, spam]
checks: {loop: failure, failed-call: off, "checks.py:polite": warning}
waive: [{check: redundant-call, where: {task: total}, reason: known, until: 2999-01-31}]
review: [{input: {$regex: "(?i)backlinks"}}]
metrics:
  faithfulness: {method: local, weight: 2, min: 0.8, when: {task: returns}}
  context_recall: {}
  answer_accuracy: {}
judge:
  base_url: http://127.0.0.1:9/v1
  model: unused
  embedding_model: unused
  api_key_env: JUDGE_KEY
  timeout_seconds: 5
  retries: 1
  concurrency: 2
  max_calls: 10
  sample: 0.5
  cache: replies
prices: {scripted: {input: 0.15, cached_input: 0.02, cache_write: 0.2, output: 0.6}}
gates:
  - {name: most pass, metric: pass_rate, min: 0.1, bound: lower, where: {tag: billing}}
  - {metric: count, max: 0, where: {expected: spam, answer: sales}}
  - {metric: p95_seconds, max: 60}
traces:
  match_on: app.case
  idle: 30m
  ignore: [{agent: user-simulator}]
  attributes: {tool_name: app.tool, arguments: app.args, result: app.result, input: app.input, answer: app.answer}
  dispatchers: {use_tool: {name: tool, arguments: args}}
run: {workspace: ., setup: [./seed.sh], read_state: [./dump.sh], ignore: ["**/__pycache__"]}
