"""Stand-ins for three vendors' model APIs. Each has the agent run some shell commands, and then says one sentence."""

import json


def events(*items):
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in items).encode()


class Model:
    """It acts only in a conversation that has PROMPT, so an agent's calls for a title get a plain answer."""

    PROMPT = "Add a greeting, with a package, and push it"

    def __init__(self, site, commands, last_words="The greeting is pushed."):
        self.commands, self.last_words = commands, last_words
        self.credentials, self.bodies = set(), []
        site.routes.update({"/v1/messages": self._anthropic, "/v1/responses": self._openai,
                            "/v1beta/models/": self._google})

    def _read(self, handler):
        self.bodies.append(handler.read_body())
        self.credentials |= {handler.headers[name].removeprefix("Bearer ")
                             for name in ("x-api-key", "authorization", "x-goog-api-key") if handler.headers[name]}
        return json.loads(self.bodies[-1] or "{}")

    def _next_command(self, conversation, has_shell, result_mark):
        text = json.dumps(conversation)
        done = text.count(result_mark)
        return self.commands[done] if has_shell and self.PROMPT in text and done < len(self.commands) else None

    def _stream(self, handler, body):
        handler.answer(200, body, {"Content-Type": "text/event-stream"})

    def _anthropic(self, handler):
        request = self._read(handler)
        if "count_tokens" in handler.path:
            return handler.answer(200, b'{"input_tokens": 1}', {"Content-Type": "application/json"})
        shells = [each["name"] for each in request.get("tools", []) if each["name"].lower() == "bash"]
        command = self._next_command(request["messages"], shells, '"type": "tool_result"')
        if command:
            block = {"type": "tool_use", "id": f"toolu_{len(self.bodies)}", "name": shells[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": self.last_words}
        usage = {"input_tokens": 1, "output_tokens": 1}
        self._stream(handler, events(
            {"type": "message_start", "message": {"id": f"msg_{len(self.bodies)}", "type": "message", "usage": usage,
                                                  "role": "assistant", "model": request["model"], "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta}, {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage},
            {"type": "message_stop"}))

    def _openai(self, handler):
        request = self._read(handler)
        if handler.command == "GET":  # for a WebSocket, and this makes Codex do without
            return handler.answer(426)
        command = self._next_command(request["input"], "exec_command" in json.dumps(request),
                                     '"type": "custom_tool_call_output"')
        if command:
            call = json.dumps({"cmd": command, "yield_time_ms": 30000})
            item = {"type": "custom_tool_call", "call_id": f"call_{len(self.bodies)}", "name": "exec",
                    "input": f'// @exec: {{"yield_time_ms": 30000}}\ntext((await tools.exec_command({call})).output)'}
        else:
            item = {"type": "message", "role": "assistant", "id": "msg_1",
                    "content": [{"type": "output_text", "text": self.last_words}]}
        response = {"id": f"resp_{len(self.bodies)}"}
        self._stream(handler, events({"type": "response.created", "response": response},
                                     {"type": "response.output_item.done", "item": item},
                                     {"type": "response.completed", "response": response}))

    def _google(self, handler):
        request = self._read(handler)
        command = self._next_command(request["contents"], "run_shell_command" in json.dumps(request.get("tools")),
                                     '"functionResponse"')
        call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        part = call if command else {"text": self.last_words}
        if "stream" not in handler.path:  # it asks which model to use, and who speaks next
            part = {"text": json.dumps({"complexity_reasoning": "", "complexity_score": 1, "reasoning": "",
                                        "model_choice": "flash", "next_speaker": "user"})}
        answer = json.dumps({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
                             "totalTokens": 1})
        if "stream" in handler.path:
            return self._stream(handler, f"data: {answer}\n\n".encode())
        handler.answer(200, answer.encode(), {"Content-Type": "application/json"})
