"""The mask against ``re.fullmatch``, on every short sequence of pieces and on every character."""

import itertools
import math
import pickle
import random
import re
import sys

import numpy as np
import pytest
import torch

import companion as k2
from companion import ctc, reference
from companion.ctc.tokens import pattern_mask
from tests.own_process import printed_by

BYTES = ctc.Pieces([*(bytes([byte]) for byte in range(256)), None], end=256)
LETTERS = ["</s>", "a", "b", "ab", "ba", "<unk>"]


def accepted(mask, rows):
    """Whether each row of ids, and then the end, is allowed."""
    states = mask.advance(mask.start(len(rows)), rows, strict=False)
    return mask.advance(states, [mask.pieces.end[0]] * len(rows), strict=False) == mask.ended


def every_move(mask):
    size = len(mask.pieces)
    states = torch.arange(mask.num_states).repeat_interleave(size)
    ids = torch.arange(size).repeat(mask.num_states)
    return mask.advance(states, ids, strict=False).view(-1, size)


def assert_sound(mask):
    """What is allowed is what has a next state, and every state can come to the end."""
    moves = every_move(mask)
    allowed = mask.allowed(torch.arange(mask.num_states))
    assert torch.equal(allowed[:-1], moves[:-1] >= 0)
    assert allowed[-1].nonzero().flatten().tolist() == list(mask.pieces.end)
    alive = torch.arange(mask.num_states) == mask.ended
    for _ in range(mask.num_states):
        alive = (alive[moves] & (moves >= 0)).any(1)
    assert alive.all()


def assert_follows(pattern, pieces, text_of, longest=4):
    """``text_of`` gives None for ids that are no text."""
    ids = [i for i in range(len(pieces)) if i not in pieces.end]
    rows = [list(itertools.product(ids, repeat=size)) for size in range(longest + 1)]
    right = [
        [(text := text_of(row)) is not None and bool(re.fullmatch(pattern, text)) for row in own]
        for own in rows
    ]
    try:
        mask = ctc.PatternMask(pattern, pieces)
    except ValueError as error:
        assert "no text that matches" in str(error) and not any(map(any, right)), pattern
        return
    for own, expected in zip(rows, right, strict=True):
        assert accepted(mask, own).tolist() == expected, pattern
    assert_sound(mask)


def random_pattern(chance, atoms, depth=3):
    if depth == 0:
        return chance.choice(atoms)
    a, b = (random_pattern(chance, atoms, chance.randrange(depth)) for _ in range(2))
    return chance.choice([a + b, a + b, f"({a}|{b})", f"({a})*{b}", f"({a})?", f"({a}){{1,2}}"])


@pytest.mark.parametrize("seed", range(25))
def test_pieces_that_split_characters(seed):
    chance, text = random.Random(seed), "aé猫😀 éa".encode()
    cuts = sorted(chance.sample(range(1, len(text)), 5))
    written = [text[i:j] for i, j in itertools.pairwise([0, *cuts, len(text)])]
    written += [b"a", b"\xc3", b"\xa9", None]
    atoms = ["a", "é", "猫", "😀", ".", ".", "[^a]", r"\w", r"\W", r"\b", "(?i:É)", ".*"]

    def text_of(row):
        try:
            return b"".join(written[i] for i in row).decode()
        except UnicodeDecodeError:
            return None

    assert_follows(random_pattern(chance, atoms), ctc.Pieces(written, len(written) - 1), text_of)


def _joined(marks, tokens):
    """Each toolkit's own way back to text."""
    if marks == "##":
        return None if tokens[:1] and "#" in tokens[0] else " ".join(tokens).replace(" ##", "")
    if marks == "@@":
        return None if tokens[-1:] and "@" in tokens[-1] else " ".join(tokens).replace("@@ ", "")
    text = re.sub("▁|Ġ|</w>|<0x20>", " ", "".join(tokens))
    return {"▁": text.removeprefix(" "), "Ġ": text}.get(marks, text.removesuffix(" "))


@pytest.mark.parametrize(
    ("marks", "tokens"),
    [
        ("▁", "▁a ▁ab b a ▁ <0x20>"),
        ("▁ after", "a▁ ab▁ b a ▁"),
        ("Ġ", "Ġa Ġab b a Ġ"),
        ("##", "a ab ##b ##a b"),
        ("@@", "a ab b@@ a@@ b"),
        ("</w>", "a</w> ab</w> b a b</w>"),
    ],
)
def test_each_convention(marks, tokens):
    tokens, chance = [*tokens.split(), "</s>"], random.Random(marks)
    pieces = ctc.Pieces(tokens)
    patterns = [random_pattern(chance, ["a", "b", " ", ".", "[^ ]"]) for _ in range(5)]
    for pattern in ["", " a", "a ", "(a|b)*", "ab( a)*", *patterns]:
        assert_follows(pattern, pieces, lambda row: _joined(marks, [tokens[i] for i in row]))
    for row in itertools.product(range(len(tokens) - 1), repeat=2):
        assert _joined(marks, [tokens[i] for i in row]) in (
            None,
            pieces.decode([*row, *pieces.end]),
        )


def test_icefalls_bytes_a_vocabulary_and_a_kept_space():
    pieces = ctc.Pieces(["<blk>", "<sos/eos>", "▁", "a", "Ņ", "▁a"], marks="icefall")
    assert pieces.written[4] >= b"\x80" and pieces.outer_space == "before"
    letters = ctc.Pieces(ctc.Vocabulary(["-", "|", "A", "</s>"]))
    assert letters.written == (b"", b" ", b"A", b"")
    kept = ctc.PatternMask(" a", ctc.Pieces(["</s>", "▁a", "a"], trim=False))
    assert kept.allowed([0]).tolist() == [[False, True, False]]


@pytest.mark.parametrize(
    "pattern", [r"[^\W\d]", r"(?a)[\w\s]|[\x80-\u0800\ud7ff-\ue000]", r"(?i)[k-sßǅ𐐀]|\d|\s", r".\b"]
)
def test_every_character(pattern):
    mask, codes = ctc.PatternMask(pattern, BYTES), np.arange(sys.maxunicode + 1, dtype="<u4")
    for size, (first, end) in enumerate(itertools.pairwise([0, 0x80, 0x800, 0x10000, None]), 1):
        text = codes[first:end].tobytes().decode("utf-32-le", "surrogatepass")
        rows = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8).reshape(-1, size)
        matches = np.array([*map(bool, map(re.compile(pattern).fullmatch, text))])
        matches &= codes[first:end] >> 11 != 0xD800 >> 11
        states = mask.advance(mask.start(len(rows)), rows, strict=False)
        ends = np.full(len(rows), 256)
        assert np.array_equal(mask.advance(states, ends, strict=False) == mask.ended, matches)


def test_only_utf8_is_allowed():
    mask = ctc.PatternMask("(?s).", BYTES)
    edges = [0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4]
    for size in (1, 2, 3, 4):
        rows = list(itertools.product([*edges, 0xF5, 0xFF], repeat=size))
        texts = (bytes(row).decode(errors="replace") for row in rows)
        assert accepted(mask, rows).tolist() == [len(t) == 1 and t != "\ufffd" for t in texts]


@pytest.mark.parametrize("seed", range(15))
def test_it_agrees_with_the_reference(seed):
    chance = random.Random(seed)
    pieces = sorted({"".join(chance.choices("abc", k=chance.randint(1, 3))) for _ in range(12)})
    pattern = f"({random_pattern(chance, ['a', 'b', 'c', '[ab]', '.'])})|{pieces[0]}"
    graph = k2.regex(pattern, "abc")
    moves, names = reference.piece_moves(graph, pieces), [*pieces, ""]
    for given in (pattern, graph):
        mask = ctc.PatternMask(given, [*pieces, "</s>"])
        pairs = [(0, 0)]
        for theirs, ours in pairs:
            assert mask.allowed([ours])[0].tolist() == [name in moves[theirs] for name in names]
            for piece in moves[theirs].keys() - {""}:
                pair = moves[theirs][piece], mask.advance([ours], [names.index(piece)]).item()
                pairs += [pair] * (pair not in pairs)


def test_any_acceptor_of_characters_is_a_pattern():
    words = k2.string_map(["é", "éa", "é", "b"])
    words.scores = torch.where(words.labels == ord("b"), -math.inf, -torch.rand(words.num_arcs))
    mask = ctc.PatternMask(k2.closure(words), BYTES)
    for text in ("", "é", "éaé", "a", "b", "éaa"):
        assert accepted(mask, [[*text.encode()]]).item() == bool(re.fullmatch("(éa?)*", text))


def test_a_piece_from_which_no_match_can_be_finished_is_not_allowed():
    assert ctc.PatternMask("ac|ba", LETTERS).allowed([0]).nonzero()[:, 1].tolist() == [2, 4]


def test_what_is_special():
    tokens = ["<unk>", "[CLS]", "[][]", "<?>", "", "<|endoftext|>", "Ġa", "  "]
    assert ctc.Pieces(tokens).written == (b"", b"", b"[][]", b"<?>", b"", b"", b" a", b"  ")
    mask = ctc.PatternMask(".*", ctc.Pieces(tokens, end=[5, "[CLS]"], special=["<?>"]))
    assert mask.allowed([0]).nonzero()[:, 1].tolist() == [0, 1, 2, 5, 6, 7]
    assert ctc.Pieces({"a": 2, "</s>": 0}).written == (b"", b"", b"a")


def test_rows_that_have_ended_or_failed():
    mask = ctc.PatternMask("a", LETTERS)
    assert mask.advance([0], [[1, 0, 5, -100]]).tolist() == [mask.ended]
    assert mask.advance([0, 0], [[2, 1], [99, 1]], strict=False).tolist() == [-1, -1]
    assert mask.advance([-1], [0]).tolist() == [-1]
    assert mask.allowed([mask.ended, -1]).nonzero().tolist() == [[0, 0], [1, 0]]
    assert mask.apply(torch.zeros(0, 6), mask.advance([], [])).shape == (0, 6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("pattern", ["ab", "[ab]*"])
def test_logits_keep_their_values_and_gradients(pattern, dtype):
    mask = pickle.loads(pickle.dumps(ctc.PatternMask(pattern, LETTERS)))
    states = torch.arange(-1, mask.num_states)
    logits = torch.randn(8, len(states)).to(dtype).T
    logits[:, 5], logits[0, 0] = math.nan, math.inf
    allowed, before = torch.nn.functional.pad(mask.allowed(states), (0, 2)), logits.clone()
    masked = mask.apply(logits, states)
    assert masked.dtype == dtype and torch.equal(masked, before.masked_fill(~allowed, -math.inf))
    torch.testing.assert_close(logits, before, equal_nan=True, rtol=0, atol=0)
    mask.apply(logits.requires_grad_(), states).backward(torch.ones_like(logits))
    assert torch.equal(logits.grad, allowed.to(dtype))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m: m.advance([0, 0], [1, 2]),
            r"ids\[1\] is 2 \(b'b'\), which the pattern does not",
        ),
        (lambda m: m.advance([0], [[1, 0]]), r"ids\[0, 1\] is 0 \(the end\)"),
        (lambda m: m.advance([0], [6]), r"ids\[0\] is 6, but must be in 0..5"),
        (lambda m: m.advance([0], [1, 1]), r"ids has shape \(2,\)"),
        (lambda m: m.advance([0], [1.0]), "ids must hold integers"),
        (lambda m: m.allowed([0, 4]), r"states\[1\] is 4, but must be in -1..3"),
        (lambda m: m.allowed(0), "states has shape"),
        (lambda m: m.apply(torch.zeros(1, 5), [0]), r"needs \(rows, 6\)"),
        (lambda m: m.apply(torch.zeros(2, 6), [0]), "logits has 2 rows, but states has 1"),
        (lambda m: m.processor(3)(torch.ones(1, 2).long(), None), "prompt_length is 3"),
        (lambda m: ctc.PatternMask("c", LETTERS), "no text that matches"),
        (lambda m: ctc.PatternMask(r"[^\s\S]", LETTERS), "no text that matches"),
        (lambda m: ctc.PatternMask(k2.string_map([]), LETTERS), "no text that matches"),
        (lambda m: ctc.PatternMask(r"(a)\1", LETTERS), "back-reference"),
        (lambda m: ctc.PatternMask(".*a.{9}", LETTERS, max_states=99), "blows up"),
        (lambda m: ctc.PatternMask(k2.string_fsa(["ab"]), LETTERS), "single characters"),
        (lambda m: ctc.PatternMask(k2.string_fst("a", "b"), LETTERS), "is a transducer"),
        (lambda m: ctc.PatternMask(k2.linear_fsa([1]), LETTERS), "no labels_sym"),
        (lambda m: ctc.Pieces(["a"]), "has no usual name; pass it"),
        (lambda m: ctc.Pieces(["</s>", "<eos>"]), "could be '</s>' or '<eos>'"),
        (lambda m: ctc.Pieces(LETTERS, end="c"), "end has 'c'"),
        (lambda m: ctc.Pieces({"a": 0, "b": 0}), "gives the id 0 to both"),
        (lambda m: ctc.Pieces("gpt2"), "tokens must be a fast Hugging Face tokenizer"),
        (lambda m: ctc.Pieces(["</s>", 3]), r"tokens\[1\] must be a str or bytes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(ctc.PatternMask("ab", LETTERS))


def test_too_many_moves_are_refused(monkeypatch):
    monkeypatch.setattr(pattern_mask, "MAX_MOVES", 1000)
    with pytest.raises(ValueError, match="over 1,000 moves"):
        ctc.PatternMask(r"\w{5}", BYTES)


@pytest.mark.parametrize("kind", ["ByteLevel", "Metaspace", "WordPiece", "BPEDecoder"])
def test_what_is_sampled_matches_as_the_tokenizer_decodes_it(kind):
    library = pytest.importorskip("tokenizers")
    marks = {"WordPiece": "continuing_subword_prefix", "BPEDecoder": "end_of_word_suffix"}
    options = {marks[kind]: "##" if kind == "WordPiece" else "</w>"} if kind in marks else {}
    tokenizer = library.Tokenizer(library.models.BPE(**options))
    splitter = "WhitespaceSplit" if options else kind
    tokenizer.pre_tokenizer = getattr(library.pre_tokenizers, splitter)()
    tokenizer.decoder = getattr(library.decoders, kind)()
    options |= {"vocab_size": 26, "special_tokens": ["STOP", "PAD"], "show_progress": False}
    tokenizer.train_from_iterator(
        ["the café cat 猫 猫猫 at"], library.trainers.BpeTrainer(**options)
    )
    pattern, chance = r"\w{2,3} (café|猫+)", torch.Generator().manual_seed(0)
    mask = ctc.PatternMask(pattern, ctc.Pieces(tokenizer, end="STOP"))
    states, steps = mask.start(50), []
    while (states != mask.ended).any():
        steps.append(torch.multinomial(mask.allowed(states).float(), 1, generator=chance))
        states = mask.advance(states, steps[-1])
    for row in torch.cat(steps, 1).tolist():
        assert re.fullmatch(pattern, tokenizer.decode(row))
        assert tokenizer.decode(row) == mask.pieces.decode(row)


def test_the_processor_follows_rows_that_are_reordered():
    mask = ctc.PatternMask("ab|ba", LETTERS)
    rows, processor = torch.tensor([[5, 5, 1], [5, 3, 2], [5, 5, 5]]), mask.processor(2)
    for order in ([0, 1, 2], [2, 0, 1]):
        assert processor(rows[order], torch.zeros(3, 6)).argmax(1).tolist() == [
            2 - i for i in order
        ]


ON_A_DEVICE = """
import torch
from tests.dense.pretend_gpu import DEVICE, counts
from tests.ctc.test_pattern_mask import BYTES, ctc, pytest

mask = ctc.PatternMask("[aé]+猫?", BYTES)
states, ids = torch.cartesian_prod(torch.arange(-1, mask.num_states), torch.arange(-2, 260)).T
ids, logits = torch.stack([ids, torch.full_like(ids, 0xA9)], 1), torch.randn(len(states), 260)
there = [x.to(DEVICE) for x in (states, ids, logits)]
mask.allowed(there[0])
counts.clear()
results = [
    [mask.allowed(s), mask.apply(x, s), *(mask.advance(s, y, strict=False) for y in (i, i[:, 0]))]
    for s, i, x in (there, (states, ids, logits))
]
assert not counts["reads"] and not counts["uploads"], counts
for found, right in zip(*results):
    assert found.device == DEVICE and torch.equal(found.cpu(), right)
assert torch.equal(mask.apply(there[2], states).cpu(), results[1][1])
assert mask.advance(mask.start(1, DEVICE), [97]).tolist() == mask.advance([0], [97]).tolist()
with pytest.raises(ValueError, match="does not allow"):
    mask.advance(mask.start(1, DEVICE), [98])
"""


def test_on_a_device_a_step_reads_nothing_back():
    assert printed_by(ON_A_DEVICE) == ""


@pytest.mark.parametrize("seed", range(5))
def test_merges_are_applied_as_the_tokenizers_library_does(seed):
    library, chance = pytest.importorskip("tokenizers"), random.Random(seed)
    words = ["".join(chance.choices("abc", k=chance.randint(1, 9))) for _ in range(60)]
    merges = reference.learn_merges(dict.fromkeys(words[:30], 1), 10)
    pieces = dict.fromkeys([*"abc", *map("".join, merges)])
    model = library.models.BPE({piece: i for i, piece in enumerate(pieces)}, merges)
    for word in words:
        assert reference.apply_merges(word, merges) == [t.value for t in model.tokenize(word)]
