# nimkit eval examples/campus/cases.yaml --url URL
assistant: assistant.py:start

cases:
  - name: a plain question
    prompt: When does the library close?
    expect:
      status: answered
      answer: {matches: "22:00|10 ?[pP]"}
      sources: [library]
    called: [search]

  - name: a follow-up that needs memory and a tool
    turns:
      - prompt: When does the chess club meet?
        expect:
          answer: {contains: Tuesday}
      - prompt: What date is the next meeting?
        expect:
          status: answered
          category: clubs
        called:
          - next_date: {weekday: Tuesday}

  - name: a comparison that needs two calls
    prompt: Which closes later, the library or the gym?
    expect:
      status: answered
      answer: {contains: library}
      sources: {length: 2}
    called:
      - search: {query: {contains: library}}
      - search: {query: {contains: gym}}

  - name: a question that the handbook cannot answer
    prompt: How much does parking cost?
    expect:
      status: not_found
      missing: {empty: false}
      sources: []
