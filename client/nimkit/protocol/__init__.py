"""OpenAI's chat API as servers really speak it: routes, fields, events, and the wording of errors."""
