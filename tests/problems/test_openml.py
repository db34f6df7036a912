"""The download of a data set, through scikit-learn's real parser and a stand-in server."""

import email.message
import hashlib
import io
import json
import sys

import pytest

from deap_neat import problems

FEATURES = [f"f{k}" for k in range(8)]
ARFF = "\n".join(
    [
        "@relation diabetes",
        *(f"@attribute {name} numeric" for name in FEATURES),
        "@attribute class {tested_negative,tested_positive}",
        "@data",
        "1,2,3,4,5,6,7,8,tested_positive",
        "1,?,3,4,5,6,7,8,tested_positive",
        "8,7,6,5,4,3,2,0.5,tested_negative",
    ]
).encode()


def describe(index, name, data_type, is_target):
    flags = {"is_target": is_target, "is_ignore": "false", "is_row_identifier": "false"}
    return dict(flags, index=index, name=name, data_type=data_type, number_of_missing_values="0")


def answer(url):
    if "/features/37" in url:
        features = [describe(k, name, "numeric", "false") for k, name in enumerate(FEATURES)]
        features.append(describe(8, "class", "nominal", "true"))
        return {"data_features": {"feature": features}}
    if "/qualities/37" in url:
        return {"data_qualities": {"quality": [{"name": "NumberOfInstances", "value": "3"}]}}
    assert url.endswith("/data/37")
    description = {
        "id": "37",
        "name": "diabetes",
        "version": "1",
        "description": "",
        "format": "ARFF",
        "status": "active",
        "file_id": "37",
        "url": "https://openml.invalid/download/37",
        "md5_checksum": hashlib.md5(ARFF).hexdigest(),
    }
    return {"data_set_description": description}


class Response(io.BytesIO):
    def info(self):
        return email.message.Message()


def urlopen(request, **_):
    url = request.get_full_url()
    return Response(ARFF if "/download/" in url else json.dumps(answer(url)).encode())


def test_a_download_needs_no_pandas(monkeypatch, tmp_path):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
    monkeypatch.setitem(sys.modules, "pandas", None)
    X, y = problems.load_uci("pima")
    assert X.tolist() == [[1, 2, 3, 4, 5, 6, 7, 8], [8, 7, 6, 5, 4, 3, 2, 0.5]]
    assert y.tolist() == [1, 0]


def test_a_download_without_scikit_learn_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(ImportError, match=r"deap_neat\[study\]"):
        problems.load_uci("pima")
