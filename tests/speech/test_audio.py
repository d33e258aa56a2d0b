import av
import numpy as np
import pytest
import soundfile
import torch

from companion import data, speech
from companion.speech import audio
from tests.own_process import printed_by


def tone(rate, seconds=1.0, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [("a.wav", 8_000, "PCM_16"), ("猫.flac", 44_100, "PCM_24"), ("a.WAV", 96_000, "FLOAT")],
)
def test_any_rate_becomes_the_same_sound(tmp_path, name, rate, subtype):
    soundfile.write(tmp_path / name, tone(rate, 12), rate, subtype)
    samples = speech.read_audio(tmp_path / name)
    assert (samples.dtype, len(samples)) == (torch.float32, 12 * 16_000)
    np.testing.assert_allclose(samples[200:-200], tone(16_000, 12)[200:-200], atol=1e-3)


def test_channels_are_averaged_or_chosen(tmp_path):
    path, loud = tmp_path / "three.wav", tone(16_000)
    soundfile.write(path, np.stack([0 * loud, loud, 0 * loud], axis=1), 16_000, "FLOAT")
    np.testing.assert_allclose(speech.read_audio(path), loud / 3, atol=1e-6)
    np.testing.assert_allclose(speech.read_audio(path, channel=1), loud, atol=1e-6)
    with pytest.raises(ValueError, match="channel.*0..2, but is 3"):
        speech.read_audio(path, channel=3)


def test_a_clip_has_the_samples_of_its_file():
    clip = data.clip("cards-001")
    assert torch.equal(speech.read_audio(clip.path), clip.samples)


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "bad.wav"
    with pytest.raises(FileNotFoundError):
        speech.read_audio(path)
    path.write_text("not a sound")
    with pytest.raises(ValueError, match="bad.wav cannot be read"):
        speech.read_audio(path)
    soundfile.write(path, [0.0, np.nan], 16_000, "FLOAT")
    with pytest.raises(ValueError, match="bad.wav has samples that are NaN"):
        speech.read_audio(path)
    soundfile.write(path, np.zeros(audio.MAX_HOURS * 3600 + 1), 1)
    with pytest.raises(ValueError, match="bad.wav lasts over 10 hours"):
        speech.read_audio(path, sample_rate=100)


def test_without_the_extra_the_clips_work_and_the_error_says_what_to_install():
    program = """
import sys
sys.modules.update(transformers=None, av=None, soxr=None)
from companion import data, speech
print(data.clip("cards-001").transcript)
try:
    speech.load_model()
except ImportError as error:
    print(error)
"""
    transcript, error = printed_by(program).split("\n", 1)
    assert transcript == "TEN OF CLUBS" and 'pip install ".[speech]"' in error


def test_a_flac_file_that_does_not_state_its_length(tmp_path, monkeypatch):
    soundfile.write(path := tmp_path / "piped.flac", tone(8000, seconds=25), 8000)
    expected, content = speech.read_audio(path), bytearray(path.read_bytes())
    content[21] &= 0xF0
    content[22:26] = bytes(4)
    path.write_bytes(content)
    assert torch.equal(speech.read_audio(path), expected)
    monkeypatch.setattr(audio, "MAX_HOURS", 0.001)
    with pytest.raises(ValueError, match="the limit"):
        speech.read_audio(path)


def test_channels_are_mixed_only_where_they_do_not_cancel(tmp_path):
    left = tone(16_000, 6)
    right = np.r_[left[:48_000] / 2, -left[48_000:]]
    soundfile.write(path := tmp_path / "a.wav", np.c_[left, right], 16_000, "FLOAT")
    samples = speech.read_audio(path)
    np.testing.assert_allclose(samples[:40_000], 0.75 * left[:40_000], atol=1e-6)
    np.testing.assert_allclose(samples[56_000:], left[56_000:], atol=1e-6)
    soundfile.write(path, np.c_[0 * left, left, -0.9 * left], 16_000, "FLOAT")
    np.testing.assert_allclose(speech.read_audio(path), left, atol=1e-6)


def test_raw_sound_and_a_missing_model_folder_are_named(tmp_path):
    with pytest.raises(ValueError, match="does not say its rate"):
        speech.read_audio(tmp_path / "a.raw")
    with pytest.raises(FileNotFoundError, match="no model folder"):
        speech.load_model(str(tmp_path / "missing"))


def encode(path, codec, samples, rate, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        if codec == "aac":  # Its default coder damages a pure tone.
            stream.options = {"aac_coder": "fast", "aac_pns": "0", "aac_tns": "0"}
        frame = av.AudioFrame.from_ndarray(samples[None].astype("f"), format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0  # With a time, the file notes the encoder's delay.
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("phone.m4a", "aac"), ("a.mp3", "mp3"), ("a.opus", "libopus")]
)
def test_compressed_sound_is_read_whole_with_no_damage_at_any_edge(tmp_path, name, codec):
    samples = speech.read_audio(encode(tmp_path / name, codec, tone(48_000, 23), 48_000))
    assert 23 * 16_000 <= len(samples) < 23.05 * 16_000  # AAC fills up its last frames.
    inner = slice(3200, 22 * 16_000)
    np.testing.assert_allclose(samples[inner], tone(16_000, 23)[inner], atol=0.08)


def test_mp3_files_with_no_stated_length_and_joined_ones(tmp_path):
    parts = [
        encode(
            tmp_path / f"{rate}.mp3", "mp3", tone(rate, seconds), rate, write_xing="0"
        ).read_bytes()
        for rate, seconds in [(44_100, 2), (16_000, 30)]
    ]
    (tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    assert len(speech.read_audio(tmp_path / "joined.mp3")) / 16_000 == pytest.approx(32, abs=0.2)


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "other.wav", tone(8000), 8000)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(ValueError, match="cannot be read"):
        speech.read_audio(tmp_path / "list.wav")
