-- Edits the open file with the language server attached, and writes what it saw to $SEEN as JSON.
local seen, published = {}, 0
local function record(...)
  vim.lsp.diagnostic.on_publish_diagnostics(...)
  published = published + 1
end
local client = vim.lsp.start_client({
  cmd = { "tensorguard", "lsp" },
  root_dir = vim.fn.getcwd(),
  handlers = { ["textDocument/publishDiagnostics"] = record },
})

-- The diagnostics once `edit` has led to `count` of them.
local function after(edit, count)
  local before = published
  edit()
  assert(vim.wait(20000, function() return published > before and #vim.diagnostic.get(0) == count end), "no diagnostics")
  return vim.tbl_map(function(it) return { it.lnum + 1, it.code, it.message } end, vim.diagnostic.get(0))
end

local function ask(method, line, character)
  local at = { line = line - 1, character = character }
  local document = vim.lsp.util.make_text_document_params()
  local params = { textDocument = document, position = at, range = { start = at, ["end"] = at }, context = { diagnostics = {} } }
  return vim.lsp.buf_request_sync(0, method, params, 20000)[client].result
end

local function apply(action)
  return function() vim.lsp.util.apply_workspace_edit(action.edit, "utf-16") end
end

local ok, problem = pcall(function()
  seen.opened = after(function() vim.lsp.buf_attach_client(0, client) end, 1)
  seen.hover = ask("textDocument/hover", 4, 9).contents.value
  seen.edited = after(function() vim.cmd("3delete") end, 2)
  seen.fixed = after(apply(ask("textDocument/codeAction", 3, 9)[1]), 1)
  seen.suppressed = after(apply(ask("textDocument/codeAction", seen.fixed[1][1], 9)[2]), 0)
  seen.text = vim.api.nvim_buf_get_lines(0, 0, -1, true)
end)
seen.problem = not ok and problem or nil
vim.fn.writefile({ vim.fn.json_encode(seen) }, vim.env.SEEN)
vim.cmd("quitall!")
