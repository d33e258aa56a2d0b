"""A pattern as a decoder's grammar, and the words of a result that matched it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from companion.checks import check_flag, whole_number
from companion.ctc.alignment.prose import is_unspaced
from companion.ctc.alignment.spans import Alignment, Match, Span
from companion.ctc.decoding.options import DecoderOptions
from companion.ctc.decoding.phrases import packed
from companion.ctc.decoding.pronunciations import is_spoken, refuse_missing
from companion.ctc.tokens.byte_reader import byte_reader
from companion.ctc.tokens.character_moves import CharacterMoves, character_moves
from companion.ctc.tokens.pieces import is_tag
from companion.ctc.tokens.vocabulary import Vocabulary, speller_of
from companion.fst.build.alphabets import MAX_SPELT_ARCS, members_on_arcs
from companion.fst.build.lists import unweighted
from companion.fst.build.pattern_syntax import OneOf, leaves, parse
from companion.fst.build.patterns import MAX_STATES, smallest
from companion.fst.core.graph import FINAL, is_transducer, labels_of, layout_of, scores_of
from companion.fst.core.layout import Layout, owners
from companion.fst.core.symbols import SymbolTable
from companion.fst.fsa import Fsa
from companion.fst.ops.minimize import minimize
from companion.fst.ops.rational import closure
from companion.kernels.words.piece_moves import NOWHERE, piece_effects
from companion.kernels.words.trie import build_trie
from companion.lm.lexicon import Lexicon

_NAME = "the grammar"


def _acceptor(src: Any, dst: Any, labels: Any, accepts: np.ndarray) -> Fsa:
    ends, final = np.flatnonzero(accepts), accepts.size
    layout = Layout.single(np.r_[src, ends], np.r_[dst, 0 * ends + final], final + 1)
    return unweighted(layout, labels=np.r_[labels, 0 * ends + FINAL])


def _group_of(text: CharacterMoves, char: str) -> int:
    return text.groups.numbers[bisect_right(text.groups.starts, ord(char)) - 1]


def _anywhere(text: CharacterMoves, is_spaced: bool) -> CharacterMoves:
    """Accepts a text if some run of its words is accepted. A graph's label is a group plus 1."""
    src, group = np.nonzero(text.moves != NOWHERE)
    wanted, every = _acceptor(src, text.moves[src, group], group + 1, text.accepts), text.moves[0]
    nothing, one_step = _acceptor([], [], [], np.ones(1, bool)), np.array([False, True])
    anything = closure(_acceptor(0 * every, 0 * every + 1, np.arange(every.size) + 1, one_step))
    gap = _acceptor([0], [1], [_group_of(text, " ") + 1], one_step) if is_spaced else nothing
    whole = (nothing | anything + gap) + wanted + (nothing | gap + anything)
    graph = smallest(anything if text.accepts[0] else whole, _NAME, MAX_STATES)
    layout, labels = layout_of(graph), labels_of(graph)
    moves = np.full((max(graph.num_states - 1, 1), every.size), NOWHERE, np.int32)
    steps, accepts = labels != FINAL, np.zeros(len(moves), bool)
    moves[layout.src[steps], labels[steps] - 1] = layout.dst[steps]
    accepts[layout.src[~steps]] = True
    return CharacterMoves(text.groups, moves, accepts)


def _with_spare_spaces(text: CharacterMoves) -> CharacterMoves:
    """Spaces at either end are no part of a result's text, and several in a row are one.

    State 0 has read only spaces, 1 + q is the old q, and 1 + size + q is q with a space pending.
    """
    size, space = len(text.moves), _group_of(text, " ")
    own = np.where(text.moves == NOWHERE, NOWHERE, text.moves + 1)
    onward = text.moves[:, space]
    moves = np.vstack([own[0], own, np.where((onward != NOWHERE)[:, None], own[onward], NOWHERE)])
    moves[:, space] = np.r_[0, np.tile(np.arange(size), 2) + size + 1]
    return CharacterMoves(text.groups, moves, np.r_[text.accepts[0], text.accepts, text.accepts])


def _over(text: CharacterMoves, written: Sequence[bytes], labels: np.ndarray) -> Fsa:
    """The acceptor of the tokens or words, given what each writes."""
    flat, lengths = packed(written)
    tree, parents, nodes, _ = build_trie(flat.astype(np.int32), lengths, 256)
    reader = byte_reader(text)
    effects, pairs, splits = piece_effects(reader, tree, parents, MAX_SPELT_ARCS)
    if not effects.size:
        raise ValueError(f"{_NAME} is too large to spell out; shorten the pattern's repeats")
    effects[0] = 0  # What writes nothing is never allowed.
    kinds, accepts = owners(splits), np.zeros(reader.nodes.size, bool)
    used, accepts[: text.accepts.size] = np.isin(kinds, effects[nodes]), text.accepts
    graph = _acceptor(pairs[used, 0], pairs[used, 1], kinds[used], accepts)
    graph = minimize(graph)
    # Kind 0 has no arcs, so one more, with one member, stands for the final arcs.
    read, last = labels_of(graph), splits.size
    arcs, members = members_on_arcs(
        np.where(read < 0, last, read), np.r_[effects[nodes], last], _NAME
    )
    layout = layout_of(graph)
    spelt = Layout.single(layout.src[arcs], layout.dst[arcs], graph.num_states)
    return unweighted(spelt, labels=np.r_[labels, FINAL][members])


class PatternGrammar:
    """A compiled pattern, or an acceptor of characters, with whether it may lie anywhere."""

    def __init__(self, source: re.Pattern[str] | Fsa, anywhere: bool) -> None:
        self.source, self.anywhere = (
            source.detach().clone() if isinstance(source, Fsa) else source,
            anywhere,
        )
        self._fold: Callable[[str], str] = str
        if isinstance(source, Fsa) and not np.isin(scores_of(source), (0, -np.inf)).all():
            raise ValueError(
                "with anywhere, a graph only says what may match: its scores must be 0"
            )

    def as_dict(self) -> dict[str, Any]:
        if isinstance(self.source, Fsa):
            return {"graph": self.source.as_dict(), "anywhere": self.anywhere}
        return {"text": self.source.pattern, "flags": self.source.flags, "anywhere": self.anywhere}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "PatternGrammar":
        check_flag(anywhere := saved["anywhere"], "anywhere")
        if "graph" in saved:
            return cls(Fsa.from_dict(saved["graph"]), anywhere)
        parse(saved["text"], "its pattern")
        return cls(re.compile(saved["text"], whole_number(saved["flags"], "flags")), anywhere)

    def _compile(self, letters: str) -> None:
        """Against letters of one case, case cannot matter."""
        self._pattern, one_case = self.source, letters.islower() or letters.isupper()
        if not isinstance(self.source, Fsa):
            parse(self.source, "grammar")
            if one_case:
                self._pattern = re.compile(self.source.pattern, self.source.flags | re.IGNORECASE)
        elif one_case:
            own = "".join(s for s in getattr(self.source, "labels_sym", ()) if len(s) == 1)
            self._fold = str.lower if own.islower() else str.upper if own.isupper() else str
        self._text = character_moves(self._pattern, MAX_STATES)

    def graph(
        self, vocabulary: Vocabulary, lexicon: Lexicon | None, options: DecoderOptions
    ) -> Fsa:
        """The acceptor of the lexicon's words, or with no lexicon of the tokens. Call it first."""
        if lexicon is not None:
            table = SymbolTable.from_symbols(["<eps>", *filter(is_spoken, lexicon)])
            texts = [f" {word}" for word in list(table)[1:]]
        else:
            table, written = vocabulary.symbols, speller_of(vocabulary).written
            texts = [
                "" if is_tag(token) and label != vocabulary.delimiter
                else " " * vocabulary.phones + written[label].decode(errors="surrogateescape")
                for label, token in enumerate(vocabulary.tokens)
                if label != vocabulary.blank
            ]  # fmt: skip
        letters = "".join(sorted(set("".join(texts))))
        self._compile(letters)
        has_bytes = re.search("[\udc80-\udcff]", letters) is not None
        if not has_bytes and not isinstance(self._pattern, Fsa):
            named = (leaf for leaf in leaves(parse(self._pattern)) if isinstance(leaf, OneOf))
            missing = [
                c.literal for c in dict.fromkeys(named) if c.literal and not c.holds(letters).any()
            ]
            unit = "token" if lexicon is None else "word"
            problem = f"the pattern has characters that no {unit} writes"
            refuse_missing(missing, problem, "write it as it is spoken", options)
        unspaced = sum(map(is_unspaced, letters))
        self._is_spaced = lexicon is not None or (" " in letters and 2 * unspaced < len(letters))
        text = _anywhere(self._text, self._is_spaced) if self.anywhere else self._text
        spelt = [self._fold(t).encode(errors="surrogateescape") for t in texts]
        labels = np.array(table.ids[1:])
        graph = _over(_with_spare_spaces(text), spelt, labels)
        # A pattern such as \d* keeps its empty match, which is no text either.
        if not np.isin(labels_of(graph), labels[[bool(t.strip(" ")) for t in texts]]).any():
            units = "model's tokens" if lexicon is None else "lexicon's words"
            raise ValueError(
                f"the {units} can write no text that matches the pattern; write it as it is spoken"
            )
        graph.labels_sym = table
        return graph

    def _ranges(self, text: str) -> Iterator[tuple[int, int]]:
        """The first match, as long as it can be, and so on after it. None is empty."""
        moves, accepts = self._text.moves, self._text.accepts
        groups = [_group_of(self._text, self._fold(char)[0]) for char in text]
        done, hopeless = 0, set[tuple[int, int]]()
        for start in range(len(text)):
            if (
                start < done
                or text[start] == " "
                or (self._is_spaced and text[start - 1 : start].strip())
            ):
                continue
            state, passed = 0, []
            for at in range(start, len(text)):
                if (state := int(moves[state, groups[at]])) == NOWHERE or (at, state) in hopeless:
                    break
                passed.append((at, state))
                if accepts[state] and not (self._is_spaced and text[at + 1 : at + 2].strip()):
                    done, passed = at + 1, []
            hopeless.update(passed)  # So that a long text takes linear time.
            if done > start:
                yield start, done

    def with_matches(self, result: Alignment) -> Alignment:
        """The result, with the runs of its words that match."""
        text, starts, ends = result.text, list[int](), list[int]()
        for word in result.words:
            starts.append(max(text.find(word.text, at := ends[-1] if ends else 0), at))
            ends.append(starts[-1] + len(word.text))

        def match(low: int, high: int, groups: dict[str, Match]) -> Match | None:
            words: list[Span] = result.words[bisect_right(ends, low) : bisect_left(starts, high)]
            if not words or not text[low:high].strip():
                return None
            times, least = (words[0].start, words[-1].end), min(w.confidence for w in words)
            more: dict[str, Any] = {"frame_seconds": result.frame_seconds, "groups": groups}
            return Match(text[low:high], *times, least, words=tuple(words), **more)

        matches = []
        for low, high in self._ranges(text):
            groups, pattern = {}, self._pattern
            if not self.anywhere and (low, high) != (0, len(text)):
                break
            if isinstance(pattern, re.Pattern) and pattern.groupindex:
                found = pattern.fullmatch(text[low:high])
                for name in pattern.groupindex:
                    first, last = found.span(name) if found else (0, 0)
                    if part := first < last and match(low + first, low + last, {}):
                        groups[name] = part
            matches.append(match(low, high, groups))
        return replace(result, matches=tuple(filter(None, matches)))


def _is_set_of_texts(grammar: Any) -> bool:
    """No word is a space, so an alphabet of characters that has one is not of words."""
    if not isinstance(grammar, Fsa) or is_transducer(grammar):
        return False
    table = getattr(grammar, "labels_sym", ())
    if " " not in table or any(len(symbol) != 1 for symbol in list(table)[1:]):
        return False
    return bool(np.isin(scores_of(grammar), (0, -np.inf)).all())


def pattern_or_grammar(grammar: Any, anywhere: bool, lm_units: str | None) -> Any:
    """A decoder's ``grammar``, as a ``PatternGrammar`` if it is to be read as a pattern."""
    if isinstance(grammar, re.Pattern) or (anywhere and isinstance(grammar, Fsa)):
        return PatternGrammar(grammar, bool(anywhere))
    if lm_units is None and _is_set_of_texts(grammar):
        return PatternGrammar(grammar, anywhere=False)
    if anywhere:
        raise TypeError(
            "with anywhere, grammar must be a pattern from re.compile or an acceptor of "
            f"characters, but is a {type(grammar).__name__}"
        )
    return grammar


def pattern_units(lexicon: Lexicon | None, given: str | None) -> str:
    units = "tokens" if lexicon is None else "words"
    if given not in (None, units):
        raise ValueError(f"lm_units is {given!r}, but a pattern is over text; leave it out")
    return units
