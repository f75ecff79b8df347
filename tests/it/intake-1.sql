-- A database of `serve`, as version 1 of its schema wrote it.
BEGIN TRANSACTION;
CREATE TABLE conversations (id TEXT PRIMARY KEY, library TEXT NOT NULL, revision INTEGER NOT NULL, state TEXT NOT NULL) STRICT;
INSERT INTO "conversations" VALUES('ab47d611e4f250d3d159ab17','our-scripts',6,'{"stage":"finished","messages":[{"is_reporter":false,"text":"What went wrong in Our scripts? Say it in your own words, or paste the traceback or the crash line.","cards":[]},{"is_reporter":true,"text":"roll aborts","cards":[]},{"is_reporter":false,"text":"Is this what happened? Your sizes may differ.","cards":[{"title":"torch.roll","summary":"","code":"torch.roll(input, 1)","values":[{"name":"argument2","shape":null,"label":"1","is_marked":false}],"outcome":"No failure of it is known yet.","tone":"plain"}]},{"is_reporter":true,"text":"It was torch.roll.","cards":[]},{"is_reporter":false,"text":"What did you expect to happen?","cards":[]},{"is_reporter":true,"text":"an error","cards":[]},{"is_reporter":false,"text":"Nothing that I know of `torch.roll` settles that. Running your steps will.","cards":[]},{"is_reporter":false,"text":"Now the steps. What did you do first? Describe it, or paste the code. You can also pick any of these that you did.","cards":[{"title":"Make `input`, a 2 × 2 float32 tensor","summary":"","code":"input = torch.rand([2, 2])","values":[{"name":"input","shape":["2","2"],"label":"float32","is_marked":true}],"outcome":"","tone":"plain"},{"title":"Call `torch.roll`","summary":"","code":"torch.roll(input, 1)","values":[{"name":"input","shape":["2","2"],"label":"float32","is_marked":false},{"name":"argument2","shape":null,"label":"1","is_marked":false}],"outcome":"","tone":"plain"}]},{"is_reporter":true,"text":"a 2 by 2 tensor","cards":[]},{"is_reporter":false,"text":"I read that as `x = torch.rand([2, 2])`. What did you do next? You can also pick any of these that you did.","cards":[{"title":"Call `torch.roll`","summary":"","code":"torch.roll(x, 1)","values":[{"name":"input","shape":["2","2"],"label":"float32","is_marked":false},{"name":"argument2","shape":null,"label":"1","is_marked":false}],"outcome":"","tone":"plain"}]},{"is_reporter":true,"text":"torch.roll(x, 5)","cards":[]},{"is_reporter":false,"text":"I have added that step. Your steps now reach `torch.roll`. Choose Finish, or add more steps.","cards":[]},{"is_reporter":true,"text":"done","cards":[]},{"is_reporter":false,"text":"The report is ready. It is marked as not run, since this server has no Python with the library.","cards":[]}],"tries":[],"observed":"roll aborts","about":{"operator":"torch.roll","cause":"","argument":""},"expected":"an error","expectation":{"wish":"error","argument":null,"refusal":null},"steps":[{"text":"a 2 by 2 tensor","code":"x = torch.rand([2, 2])","seen":{}},{"text":"torch.roll(x, 5)","code":"torch.roll(x, 5)","seen":{}}],"offer":null,"waiting":null,"outcome":{"verdict":"not_run","message":"this server has no Python with the library","stack":[],"cause":"","argument":"","script":"import torch\n\ntorch.manual_seed(0)\nx = torch.rand([2, 2])\ntorch.roll(x, 5)\n"}}');
CREATE TABLE libraries (id TEXT PRIMARY KEY, name TEXT NOT NULL, icon BLOB, key TEXT, data TEXT NOT NULL) STRICT;
INSERT INTO "libraries" VALUES('our-scripts','Our scripts',NULL,NULL,'{"version":1,"build":{"module":"torch","release":"","python":"","platform":""},"operators":[{"name":"torch.roll","public_names":[],"summary":"","signature":{"callee":"torch.roll","imports":"","arguments":[{"name":"input","kind":"tensor","code":""},{"name":"argument2","kind":"int","code":"1"},{"name":"dims","kind":"int","by_name":true,"is_default":true,"code":"0"}]},"calls":[],"failures":[]}],"usage":{"":{"rand":1},"2d float32":{"roll":1}}}');
CREATE TABLE reports (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation TEXT NOT NULL UNIQUE REFERENCES conversations,
        revision INTEGER NOT NULL,
        finished TEXT NOT NULL,
        title TEXT NOT NULL,
        verdict TEXT NOT NULL,
        operator TEXT NOT NULL,
        argument TEXT NOT NULL,
        cause TEXT NOT NULL,
        explanation TEXT
    ) STRICT;
INSERT INTO "reports" VALUES(1,'ab47d611e4f250d3d159ab17',6,'2026-12-31T21:05:08Z','torch.roll: roll aborts','Not run','torch.roll','','',NULL);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('reports',1);
COMMIT;
PRAGMA user_version = 1;
