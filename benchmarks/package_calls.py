"""usage: package_calls.py NAME RESULT.npz SECONDS

Calls a published package as its users do, and saves the result and the median time.
Nothing here knows of Oarlock. Each package is imported late, so that a process holds
only the one that it calls.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import ROOT, median_ms
from huggingface_hub import hf_hub_download

Call = Callable[[], Any]
SENTENCE = "A rowing boat needs two oars and a calm day."
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def read_with(settings: dict[str, Any]) -> Call:
    import cv2
    from rapidocr import RapidOCR

    page = np.full((240, 800, 3), 255, np.uint8)
    for row, line in enumerate([SENTENCE, "Boat 42 leaves at 9:30", "Mind the lock"]):
        cv2.putText(page, line, (20, 60 + 70 * row), cv2.FONT_HERSHEY_DUPLEX, 0.9, 0)
    engine = RapidOCR(params=settings)
    return lambda: engine(page).txts


def rapidocr_paddle() -> Call:
    from rapidocr import EngineType, ModelType, OCRVersion

    alphabet = Path(tempfile.gettempdir(), "ppocr_english.txt")
    codes = [*range(48, 127), *range(33, 48), 32]
    alphabet.write_text("".join(f"{code:c}\n" for code in codes))
    settings: dict[str, Any] = {"Rec.rec_keys_path": str(alphabet)}
    settings["Rec.rec_img_shape"] = [3, 32, 320]
    for stage, folder in [
        ("Det", "ppocr_v3_det"),
        ("Cls", "ppocr_mobile_v2_cls"),
        ("Rec", "ppocr_mobile_v2_rec_en"),
    ]:
        settings[f"{stage}.engine_type"] = EngineType.PADDLE
        settings[f"{stage}.ocr_version"] = OCRVersion.PPOCRV4
        settings[f"{stage}.model_type"] = ModelType.MOBILE
        settings[f"{stage}.model_dir"] = f"{os.environ['OARLOCK_MODELS']}/{folder}"
    return read_with(settings)


def piper() -> Call:
    from piper import PiperVoice, SynthesisConfig

    files = [hf_hub_download("rhasspy/piper-voices", VOICE + e) for e in ("", ".json")]
    voice = PiperVoice.load(*files)
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: next(iter(voice.synthesize(SENTENCE, steady))).audio_float_array


def speech() -> Any:
    """The sentence twice, between silences, at 16 kHz."""
    path = ROOT / "build/exports/speech.npy"
    if not path.exists():
        spoken = piper()()
        times = np.arange(0, len(spoken) - 1, 22050 / 16000)
        spoken = np.interp(times, np.arange(len(spoken)), spoken)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.tile(np.pad(spoken, 24000), 2).astype(np.float32))
    return np.load(path)


def silero_vad() -> Call:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, audio = load_silero_vad(onnx=True), torch.from_numpy(speech())
    return lambda: [[*span.values()] for span in get_speech_timestamps(audio, model)]


def faster_whisper_vad() -> Call:
    from faster_whisper.vad import get_speech_timestamps

    audio = speech()
    return lambda: [[*span.values()] for span in get_speech_timestamps(audio)]


def magika() -> Call:
    from magika import Magika

    model = Magika()
    files = [ROOT / name for name in ("dev", "LICENSE", "oarlock/formats/io.cc")]
    return lambda: [str(found.output.label) for found in model.identify_paths(files)]


def kokoro() -> Call:
    from kokoro_onnx import Kokoro

    voices = Path(tempfile.gettempdir(), "kokoro_voices.npz")
    style = np.random.default_rng(1).normal(0, 0.1, 256).astype(np.float32)
    np.savez(voices, any=np.tile(style, (510, 1, 1)))
    model = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    speaker = Kokoro(model, str(voices))
    return lambda: speaker.create("Row gently.", "any", trim=False)[0]


CALLS: dict[str, Callable[[], Call]] = {
    "rapidocr": lambda: read_with({}),
    "rapidocr_paddle": rapidocr_paddle,
    "silero_vad": silero_vad,
    "faster_whisper_vad": faster_whisper_vad,
    "magika": magika,
    "piper": piper,
    "kokoro": kokoro,
}

if __name__ == "__main__":
    name, target, seconds = sys.argv[1:]
    call = CALLS[name]()
    time = median_ms(call, float(seconds)) if float(seconds) else 0
    np.savez(target, result=call(), ms=time)
