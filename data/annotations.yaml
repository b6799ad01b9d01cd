# What the shop's log cannot know: accounts, tokens and bodies.
values:
  account: {csv: accounts.csv}
  product: {random: [1, 400]}

all:
  extract:
    csrf: {regex: 'name="csrf" value="([^"]+)"'}

# A buyer who is under way when the test starts has missed the login page, and so begins with these steps.
start:
  before: [POST /login, POST /basket, POST /checkout]
  steps:
    - request: GET /login
    - request: POST /login
      form: {user: "{{account.user}}", password: "{{account.password}}", csrf: "{{csrf}}"}
      expect: 303

endpoints:
  POST /login:
    form: {user: "{{account.user}}", password: "{{account.password}}", csrf: "{{csrf}}"}
    expect: 303
  POST /basket:
    form: {product: "{{product}}", csrf: "{{csrf}}"}
    expect: 303
  POST /checkout:
    json: {payment: card, csrf: "{{csrf}}"}
    expect: 201
