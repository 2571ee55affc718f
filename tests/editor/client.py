"""An editor's side of the protocol: pygls's client, talking to `gamedsl lsp` in a process of its own."""

import asyncio
import sys
from collections import defaultdict
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

PATIENCE = 120


class Editor:
    def __init__(self, root, encodings=None):
        self.loop, self.client = asyncio.new_event_loop(), LanguageClient("tests", "1")
        self.published, self.texts, self.version = defaultdict(asyncio.Queue), {}, 0
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published[params.uri].put_nowait(params)
        )
        self.wait(self.client.start_io(sys.executable, "-m", "gamedsl", "lsp"))
        capabilities = lsp.ClientCapabilities(general=lsp.GeneralClientCapabilities(position_encodings=encodings))
        self.call("initialize", lsp.InitializeParams(capabilities, root_uri=Path(root).as_uri()))
        self.tell("initialized", lsp.InitializedParams())

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, PATIENCE))

    def call(self, method, params):
        async def request():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait(request())

    def tell(self, method, params):
        async def notify():
            self.client.protocol.notify(method, params)

        self.wait(notify())

    def quit(self):
        self.call("shutdown", None)
        self.tell("exit", None)
        self.wait(self.client.stop())
        self.loop.close()

    def type(self, uri, text):
        """Opens the document, or replaces its text."""
        self.version += 1
        self.published.clear()
        if uri in self.texts:
            document = lsp.VersionedTextDocumentIdentifier(self.version, uri)
            changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
            self.tell(lsp.TEXT_DOCUMENT_DID_CHANGE, lsp.DidChangeTextDocumentParams(document, changes))
        else:
            item = lsp.TextDocumentItem(uri, "game", self.version, text)
            self.tell(lsp.TEXT_DOCUMENT_DID_OPEN, lsp.DidOpenTextDocumentParams(item))
        self.texts[uri] = text

    def close(self, uri):
        del self.texts[uri]
        self.published.clear()
        self.tell(lsp.TEXT_DOCUMENT_DID_CLOSE, lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri)))

    def diagnostics(self, uri):
        return list(self.wait(self.published[uri].get()).diagnostics)

    def ask(self, method, uri, line, character, **more):
        method = f"textDocument/{method}"
        params = lsp.METHOD_TO_TYPES[method][2]
        position = lsp.Position(line, character)
        return self.call(method, params(text_document=lsp.TextDocumentIdentifier(uri), position=position, **more))

    def format(self, uri):
        params = lsp.DocumentFormattingParams(lsp.TextDocumentIdentifier(uri), lsp.FormattingOptions(4, True))
        return self.call(lsp.TEXT_DOCUMENT_FORMATTING, params)


def edited(text, edits):
    """Applies edits whose positions count UTF-16 units."""
    data = text.encode("utf-16-le")
    lines = [line.encode("utf-16-le") + b"\n\0" for line in text.split("\n")]

    def offset(position):
        return sum(map(len, lines[: position.line])) + 2 * position.character

    for edit in sorted(edits, key=lambda edit: offset(edit.range.start), reverse=True):
        data = data[: offset(edit.range.start)] + edit.new_text.encode("utf-16-le") + data[offset(edit.range.end) :]
    return data.decode("utf-16-le")
