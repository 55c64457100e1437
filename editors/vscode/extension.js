// Starts `tbc lsp` for .tb files.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = (context) => {
  const command = workspace.getConfiguration("tbc").get("path");
  const watcher = workspace.createFileSystemWatcher("**/{*.tb,pyproject.toml}");
  context.subscriptions.push(watcher);
  client = new LanguageClient(
    "tbc",
    "tbc",
    { command, args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "tb" })),
      synchronize: { fileEvents: watcher },
    },
  );
  return client.start();
};

exports.deactivate = () => client?.stop();
