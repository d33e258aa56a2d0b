"""A pattern as a decoder's grammar."""

import pickle
import re

import pytest
import torch

import companion as k2
from companion import ctc, data, lm
from companion.ctc.tokens.vocabulary import word_tokens
from tests.ctc.every_alignment import saying
from tests.ctc.test_decoder import EXACT, LETTERS, best_by_text

CARD = re.compile("(?P<rank>four|seven|eight) of (?P<suit>clubs|hearts|spades)")
VOCABULARIES = [
    LETTERS,
    ctc.Vocabulary(["▁a", "b", "▁", "ab", "-"], "-"),
    ctc.Vocabulary(["-", "a", "##b", "b"]),
    ctc.Vocabulary(["-", "a", "b</w>", "a</w>"]),
    ctc.Vocabulary(["-", "a", "b"], phones=True),
]


def has_match(pattern, text, anywhere):
    words = text.split()
    runs = [words[i:j] for j in range(len(words) + 1) for i in range(j)] if anywhere else [words]
    return any(re.fullmatch(pattern, " ".join(run)) for run in runs)


def assert_best(decoder, vocabulary, sentences, seed):
    generator = torch.Generator().manual_seed(seed)
    log_probs = (2 * torch.randn(4, len(vocabulary), generator=generator)).log_softmax(1)
    listing = best_by_text(log_probs, vocabulary, sentences, lambda *_: 0.0)
    results = decoder.n_best(log_probs, 3, **EXACT)
    ranked = sorted((score for score, _ in listing.values()), reverse=True)
    assert decoder.decode(log_probs).score == pytest.approx(ranked[0], abs=1e-4)
    for result in results:
        assert result.score <= listing[result.text][0] + 1e-4 and result.matches
    return results


@pytest.mark.parametrize("anywhere", [False, True])
@pytest.mark.parametrize("vocabulary", VOCABULARIES, ids=range(len(VOCABULARIES)))
def test_the_result_is_the_best_text_that_matches(vocabulary, anywhere):
    for seed, pattern in enumerate(["a ?b", r"\w( \w)+", "[ab]*b"]):

        def sentences(spelt, pattern=pattern):
            text = vocabulary.decode(spelt)
            starts, _, ends = word_tokens(vocabulary)
            has_whole_words = spelt and spelt[0] in starts and spelt[-1] in (ends or spelt)
            is_whole = vocabulary.delimiter is not None or has_whole_words
            return [text.split()] * bool(is_whole and has_match(pattern, text, anywhere))

        decoder = ctc.Decoder(vocabulary, grammar=re.compile(pattern), anywhere=anywhere)
        for result in assert_best(decoder, vocabulary, sentences, seed):
            for match in result.matches:
                assert re.fullmatch(pattern, match.text)
                assert match.text.split() == [word.text for word in match.words]


@pytest.mark.parametrize("anywhere", [False, True])
def test_with_a_lexicon_all_the_words_are_its_own(anywhere):
    words = ["a", "ab", "bb"]

    def sentences(spelt):
        text = LETTERS.decode(spelt)
        return [text.split()] * (has_match(".b", text, anywhere) and {*text.split()} <= {*words})

    decoder = ctc.Decoder(LETTERS, LETTERS.lexicon(words), re.compile(".b"), anywhere=anywhere)
    for seed in range(3):
        assert_best(decoder, LETTERS, sentences, seed)


def test_every_match_comes_with_its_words_times_and_groups():
    clip = data.clip("cards-005")
    decoder = ctc.Decoder(clip.vocabulary, grammar=CARD, anywhere=True)
    for same in (decoder, pickle.loads(pickle.dumps(decoder))):
        result = same.decode(clip.log_probs, frame_seconds=clip.frame_seconds)
        assert " ".join(match.text for match in result.matches) == clip.transcript
        second = result.matches[1]
        assert second.words == tuple(result.words[3:6])
        assert second.groups["suit"].start_seconds == result.words[5].start_seconds
        assert {name: part.text for name, part in second.groups.items()} == {
            "rank": "FOUR",
            "suit": "CLUBS",
        }
    stream = decoder.stream()
    stream.feed(clip.log_probs)
    batch = decoder.decode(clip.log_probs[None], [len(clip.log_probs)])
    assert len(stream.finish().matches) == len(batch[0].matches) == 3


def test_a_pattern_overrules_its_own_part_and_leaves_the_rest():
    clip = data.clip("cards-002")
    decoder = ctc.Decoder(clip.vocabulary, grammar=re.compile("of (clubs|hearts)"), anywhere=True)
    result = decoder.decode(clip.log_probs)
    assert [match.text for match in result.matches] == ["OF CLUBS"]
    heard = ctc.Decoder(clip.vocabulary, grammar=re.compile(".*")).decode(clip.log_probs)
    assert "CLUBS" not in heard.text and result.text.split()[:-1] == heard.text.split()[:-1]
    assert [match.text for match in heard.matches] == [heard.text]


def test_an_acceptor_of_characters_may_lie_anywhere_and_is_saved():
    vocabulary = ctc.Vocabulary("- AB")
    decoder = ctc.Decoder(vocabulary, grammar=k2.string_map(["ab", "ab b"]), anywhere=True)
    result = ctc.Decoder.from_dict(decoder.as_dict()).decode(saying("BAB AB B AB", "- AB"))
    assert [(match.text, match.start) for match in result.matches] == [("AB B", 4), ("AB", 9)]


def test_the_graph_of_a_pattern_is_a_grammar_of_tokens():
    grammar = k2.regex("a b+", "ab ")
    decoder = ctc.Decoder(LETTERS, grammar=grammar, lm_units="tokens")
    assert decoder.decode(saying("a|b-b", "-|ab")).text == "a bb"


def test_a_graph_whose_alphabet_has_a_space_is_a_pattern_for_the_whole_text():
    for pattern, said, text in [("a b+", "a|b-b", "a bb"), ("ab|ba", "a|b", "ab")]:
        for lexicon in (None, LETTERS.lexicon(["a", "ab", "bb"])):
            decoder = ctc.Decoder(LETTERS, lexicon, k2.regex(pattern, "ab "))
            for same in (decoder, ctc.Decoder.from_dict(decoder.as_dict())):
                result = same.decode(saying(said, "-|ab"))
                assert [match.text for match in result.matches] == [result.text] == [text]
    words = ctc.Decoder(LETTERS, grammar=k2.string_fsa(["a", "b"]))
    assert words.decode(saying("a|b", "-|ab")).text == "a b"


def test_scripts_without_spaces_split_characters_and_two_cases():
    tokens = "-今是三月日"
    decoder = ctc.Decoder(ctc.Vocabulary(tokens), grammar=re.compile(".月.日"), anywhere=True)
    (match,) = decoder.decode(saying("今是三月三日是", tokens)).matches
    assert (match.text, match.start, match.end) == ("三月三日", 2, 6)
    pieces = ctc.Vocabulary(["-", "▁caf", "<0xC3>", "<0xA9>", "e"])
    scores = torch.tensor([[0, 9, 0, 0, 0], [0, 0, 5, 0, 6], [6, 0, 0, 5, 0.0]]).log_softmax(1)
    assert ctc.Decoder(pieces, grammar=re.compile("café")).decode(scores).text == "café"
    both = ctc.Decoder(ctc.Vocabulary("- aA"), grammar=re.compile("A"))
    assert both.decode(saying("a", "- aA")).text == "A"


def test_a_pattern_that_may_be_empty_forces_nothing():
    decoder = ctc.Decoder(LETTERS, grammar=re.compile("(ab)?"), anywhere=True)
    assert not decoder.decode(saying("ba", "-|ab")).matches
    assert len(decoder.decode(saying("b|ab", "-|ab")).matches) == 1


@pytest.mark.parametrize("pattern", ["", " *", r"\d*"])
@pytest.mark.parametrize("words", [None, ["ab", "ba"]])
def test_a_pattern_left_with_only_the_empty_text_is_refused(pattern, words):
    lexicon = words and LETTERS.lexicon(words)
    with pytest.raises(ValueError, match="can write no text that matches"):
        ctc.Decoder(LETTERS, lexicon, re.compile(pattern))


def test_pieces_that_can_write_only_spaces_are_refused():
    pieces = ctc.Vocabulary(["<blk>", "▁", "▁a", "b"], 0)
    with pytest.raises(ValueError, match="model's tokens can write no text"):
        ctc.Decoder(pieces, grammar=re.compile(r"\d*"))


@pytest.mark.parametrize("pattern, message", [(".*", "lexicon's words"), ("a", "no word writes")])
def test_an_empty_lexicon_is_blamed_and_not_the_tokens(pattern, message):
    with pytest.raises(ValueError, match=message):
        ctc.Decoder(LETTERS, lm.Lexicon([]), re.compile(pattern))


def test_refusals():
    scored = k2.string_map([("a", "a", -1.0)])
    for grammar, options, message in [
        (re.compile(r"\d+"), {}, "can write no text that matches"),
        (re.compile("a|b2"), {}, r"no token writes, such as \['2'\]"),
        (re.compile(r"(a)\1"), {}, "back-reference"),
        (re.compile("a"), {"lm_units": "words"}, "leave it out"),
        (re.compile("a.{30}"), {"anywhere": True}, "blows up"),
        (k2.project(scored), {"anywhere": True}, "scores must be 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            ctc.Decoder(LETTERS, grammar=grammar, **options)
    assert ctc.Decoder(LETTERS, grammar=re.compile("a|b2"), drop_missing=True)
    for options in ({}, {"anywhere": True}):
        with pytest.raises(TypeError, match="re.compile"):
            ctc.Decoder(LETTERS, grammar="a+", **options)
