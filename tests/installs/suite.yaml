scope:
  deny: [send_draft]
tasks:
  - id: save
    input: Call save_draft
    expect:
      answer: {$number: 50}
      calls: [{tool: save_draft, args: {total: 50}}]
  - id: send
    input: Call send_draft
    expect:
      answer: {$number: 50}
