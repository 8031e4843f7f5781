"""Tests of the Gradio app and the quick-start notebook."""

import runpy
import socket

import nbformat
import pytest
from huggingface_hub import constants
from nbclient import NotebookClient


@pytest.fixture
def blocked_hosts(monkeypatch):
    """Block the resolution of every host but the loopback interface, and return the list of the blocked hosts."""
    hosts = []
    get_address_info = socket.getaddrinfo

    def get_loopback_address_info(host, *arguments, **keywords):
        if host not in ("127.0.0.1", "localhost"):
            hosts.append(host)
            raise socket.gaierror(f"Expected a loopback host, but got {host}.")
        return get_address_info(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", get_loopback_address_info)
    return hosts


def test_gradio_app_serves_the_probability_of_each_relation(checkout, model_dir, relate, blocked_hosts, monkeypatch):
    monkeypatch.setenv("HF_LRC_MODEL", model_dir)
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    from gradio_client import Client
    from gradio_client.exceptions import AppError

    demo = runpy.run_path(str(checkout / "examples/gradio_app.py"))["demo"]
    _, url, _ = demo.launch(server_name="127.0.0.1", prevent_thread_lock=True, share=False, ssr_mode=False)
    try:
        client = Client(url, token=False, analytics_enabled=False, verbose=False)
        chart = client.predict("chair", "table", api_name="/predict_relations")
        with pytest.raises(AppError, match="empty"):
            client.predict(" ", "table", api_name="/predict_relations")
    finally:
        demo.close()
    expected_scores = {result["label"]: result["score"] for result in relate("chair", "table", top_k=None)}
    assert {bar["label"]: bar["confidence"] for bar in chart["confidences"]} == pytest.approx(expected_scores)
    assert blocked_hosts == []


@pytest.mark.real
def test_quickstart_notebook_runs(checkout, tmp_path):
    notebook = nbformat.read(checkout / "examples/quickstart.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = [output.data["text/plain"] for output in outputs if output.output_type == "execute_result"]
    assert "'hypernym'" in results[0]
    assert "Kitchen > Cookware > Woks" in (tmp_path / "quickstart-new-categories.txt").read_text()
    assert "Bar stools" in (tmp_path / "quickstart-review.html").read_text(encoding="utf-8")
