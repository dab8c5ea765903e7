"""Writes transformers' scores for a few requests, and its embeddings, into tests/fixtures.

Needs torch and transformers. Run it with `python scripts/reference.py`.

Transformers gives a token one position, while docs/graph-kv.md lets each reader put a block
somewhere else. Rotary attention sees only differences of positions, so a block is moved by copying
it along with all that it reads, prefix included, and shifting the copies by the same amount. With
learned positions, only the blocks that the question reads are moved.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"

Request = dict[str, Any]
Tokens = tuple[int, ...]
Places = dict[str, int]

NOTES = {
    "mill": "The mill belongs to Odile.\n",
    "odile": "Odile lives in Varn, by the sea.\n",
    "varn": "Varn exports salt.\n",
    "bell": "The bell is cracked.\n",
}
CHAIN = [("varn", "odile"), ("odile", "mill"), ("bell", "mill")]
CYCLE = [("varn", "odile"), ("odile", "varn"), ("odile", "mill")]


def graph(texts: dict[str, str], edges: list[tuple[str, str]]) -> dict[str, Any]:
    return {
        "blocks": [{"id": name, "text": text} for name, text in texts.items()],
        "edges": [{"source": source, "target": target} for source, target in edges],
    }


def about_notes(edges: list[tuple[str, str]], positions: str, hops: int) -> Request:
    return {
        "prefix": "<|im_start|>Notes:\n",
        "graph": graph(NOTES, edges),
        "positions": positions,
        "exact": True,
        "hops": hops,
        "prompt": "The mill's owner lives in",
        "continuation": " Varn, which exports salt.",
    }


REQUESTS: dict[str, Request] = {
    "raw": {
        "prompt": "To keep bread from going stale, wrap it in",
        "continuation": " a clean cloth and leave it somewhere cool for 2 or 3 days.",
    },
    "raw, not ASCII": {
        "prompt": "Zoë's café in Kraków serves 緑茶",
        "continuation": " and crème brûlée for 12 € 🙂",
    },
    # The leading white space merges with the template's, unless the two are tokenised apart.
    "chat": {"question": "\n  Why do leaves turn red?", "continuation": "They lose chlorophyll."},
    "chat with a graph": {
        "system": "Be brief.",
        "exact": True,
        "graph": graph({"cat": "Pim is a cat.", "pim": "Pim is grey."}, [("cat", "pim")]),
        "question": "What is Pim?",
        "continuation": "Pim is a grey cat.",
    },
    "packed": about_notes(CHAIN, "packed", 1),
    "packed, a cycle, two hops": about_notes(CYCLE, "packed", 2),
    "shared": about_notes(CHAIN, "shared", 1),
    "distance, two hops": about_notes(CHAIN, "distance", 2),
    "distance, a cycle": about_notes(CYCLE, "distance", 1),
    "sequential": about_notes(CHAIN, "sequential", 1),
}


@dataclass(frozen=True)
class Encoding:
    """Tokens that start at a position and read other encodings, each at a position."""

    tokens: Tokens
    start: int
    reads: tuple[tuple["Encoding", int], ...] = ()


@dataclass
class Layout:
    """The rules of docs/graph-kv.md, for blocks that all have tokens."""

    prefix: Encoding
    blocks: dict[str, Tokens]
    edges: set[tuple[str, str]]
    positions: str

    def in_content_order(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: (self.blocks[name], name))

    def sources(self, name: str) -> list[str]:
        return self.in_content_order(source for source, target in self.edges if target == name)

    def upstream(self, name: str) -> set[str]:
        found = {name}
        for _ in self.blocks:
            found |= {source for source, target in self.edges if target in found}
        return found

    def component(self, name: str) -> set[str]:
        return {other for other in self.upstream(name) if name in self.upstream(other)}

    def depth(self, name: str) -> int:
        component = self.component(name)
        outside = {source for member in component for source in self.sources(member)} - component
        return min((self.depth(source) + 1 for source in outside), default=0)

    def canonical_order(self) -> list[str]:
        marked: set[str] = set()
        order: list[str] = []

        def visit(name: str) -> None:
            if name not in marked:
                marked.add(name)
                for source in self.sources(name):
                    visit(source)
                order.append(name)

        for name in self.in_content_order(self.blocks):
            component = self.component(name)
            if all(target in component for source, target in self.edges if source in component):
                visit(name)
        return order

    def end(self, places: Places) -> int:
        ends = (place + len(self.blocks[name]) for name, place in places.items())
        return max(ends, default=len(self.prefix.tokens))

    def place(self, ranges: Iterable[Iterable[str]]) -> Places:
        """Lays ranges end to end after the prefix. The blocks of a range start together."""
        places: Places = {}
        for names in ranges:
            places |= dict.fromkeys(names, self.end(places))
        return places

    def reader(self, tokens: Tokens, places: Places, round_read: int) -> Encoding:
        reads = [(self.encode(name, round_read), place) for name, place in places.items()]
        return Encoding(tokens, self.end(places), ((self.prefix, 0), *reads))

    def encode(self, name: str, round_number: int) -> Encoding:
        sources = self.sources(name) if round_number > 0 else []
        if self.positions == "packed":
            places = self.place([source] for source in sources)
        elif self.positions == "shared":
            places = self.place([sources])
        else:
            places = {source: self.encode(source, round_number - 1).start for source in sources}
        return self.reader(self.blocks[name], places, round_number - 1)

    def question(self, tokens: Tokens, hops: int) -> Encoding:
        if self.positions == "sequential":
            return Encoding(sum(self.blocks.values(), self.prefix.tokens) + tokens, 0)
        if self.positions == "packed":
            ranks = {name: rank for rank, name in enumerate(self.canonical_order())}
        elif self.positions == "shared":
            ranks = {name: min(len(self.sources(name)), 1) for name in self.blocks}
        else:
            ranks = {name: self.depth(name) for name in self.blocks}
        ranges = ([name for name in ranks if ranks[name] == rank] for rank in range(len(ranks) + 1))
        return self.reader(tokens, self.place(ranges), hops)


def dense_inputs(question: Encoding, learns_positions: bool) -> dict[str, torch.Tensor]:
    """One sequence that ends with the question, with its position ids and additive mask."""
    tokens: list[int] = []
    positions: list[int] = []
    visible: list[list[int]] = []

    def copy(encoding: Encoding, start: int) -> range:
        shift = start - encoding.start
        is_moved = encoding is question or not learns_positions
        reads = [
            (read, place + shift if is_moved else read.start) for read, place in encoding.reads
        ]
        seen = [row for source, place in reads for row in copy(source, place)]
        rows = range(len(tokens), len(tokens) + len(encoding.tokens))
        tokens.extend(encoding.tokens)
        positions.extend(range(start, start + len(rows)))
        visible.extend([*seen, *range(rows.start, row + 1)] for row in rows)
        return rows

    copy(question, question.start)
    mask = torch.full((len(tokens), len(tokens)), -torch.inf)
    for row, columns in enumerate(visible):
        mask[row, columns] = 0
    return {
        "input_ids": torch.tensor([tokens]),
        "position_ids": torch.tensor([positions]),
        "attention_mask": mask[None, None],
    }


class Reference:
    def __init__(self, model: str) -> None:
        self.learns_positions = model == GPT2
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModelForCausalLM.from_pretrained(
            model, dtype=torch.float32, attn_implementation="eager"
        )

    def tokenize(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def frame(self, request: Request) -> tuple[str, str, str]:
        """The text ahead of the blocks, after each block, and after them all."""
        if "prompt" in request:
            return request.get("prefix", ""), "", request["prompt"]
        roles = {"system": request.get("system"), "user": request["question"]}
        messages = [{"role": role, "content": text} for role, text in roles.items() if text]
        chat = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        cut = chat.rindex(request["question"])
        return chat[:cut], "\n\n", chat[cut:]

    def inputs(self, request: Request, continuation: Tokens) -> dict[str, torch.Tensor]:
        prefix, separator, prompt = self.frame(request)
        if "graph" not in request:
            return {"input_ids": torch.tensor([self.tokenize(prefix + prompt) + continuation])}
        blocks, edges = request["graph"]["blocks"], request["graph"]["edges"]
        layout = Layout(
            Encoding(self.tokenize(prefix), 0),
            {block["id"]: self.tokenize(block["text"] + separator) for block in blocks},
            {(edge["source"], edge["target"]) for edge in edges},
            request.get("positions", "packed"),
        )
        question = self.tokenize(prompt) + continuation
        return dense_inputs(
            layout.question(question, request.get("hops", 1)), self.learns_positions
        )

    def logprobs(self, request: Request) -> list[float]:
        continuation = self.tokenize(request["continuation"])
        with torch.inference_mode():
            inputs = self.inputs(request, continuation)
            logits = self.model(**inputs, logits_to_keep=len(continuation) + 1).logits[0, :-1]
        rows = zip(logits.log_softmax(-1), continuation, strict=True)
        return [round(row[token].item(), 5) for row, token in rows]


def embeddings() -> Iterable[tuple[str, list[float]]]:
    """The first dimensions of a short text, an empty one, one not in ASCII and an overlong one."""
    tokenizer, model = AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER)
    for text in [NOTES["odile"], "", "Zoë's CAFÉ serves 緑茶", "one, two; " * 70]:
        with torch.inference_mode():
            inputs = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
            mean = model(**inputs).last_hidden_state[0].mean(0)
        yield text, [round(value, 5) for value in (mean / mean.norm())[:32].tolist()]


def write(name: str, cases: Iterable[object]) -> None:
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    (FIXTURES / name).write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def main() -> None:
    raw = {name: request for name, request in REQUESTS.items() if "prompt" in request}
    for file, model, requests in [("reference.json", MODEL, REQUESTS), ("gpt2.json", GPT2, raw)]:
        reference = Reference(model)
        cases = [
            {"name": name, "request": request, "logprobs": reference.logprobs(request)}
            for name, request in requests.items()
        ]
        write(file, cases)
    write("embeddings.json", embeddings())


if __name__ == "__main__":
    main()
