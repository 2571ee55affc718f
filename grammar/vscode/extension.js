// Starts `gamedsl lsp` for .game files.
const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = async (context) => {
  const command = workspace.getConfiguration("gamedsl").get("path");
  const fileEvents = workspace.createFileSystemWatcher("**/*.{game,csv,tsv,xlsx,zip,gz,nfg,efg,pomdp,dpomdp}");
  context.subscriptions.push(fileEvents);
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "game" }));
  client = new LanguageClient("gamedsl", { command, args: ["lsp"] }, { documentSelector, synchronize: { fileEvents } });
  try {
    await client.start();
  } catch {
    window.showErrorMessage(`Cannot run "${command} lsp". Install gamedsl with the extra "editor", and set gamedsl.path.`);
  }
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);
