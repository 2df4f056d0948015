-- A database of schema 1 that holds events 0 to 22 of format-1.jsonl. Never change it.
PRAGMA application_id = 6583144;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    events INTEGER NOT NULL DEFAULT 0,
    updated INTEGER NOT NULL DEFAULT 0,
    title TEXT
) STRICT;
INSERT INTO sessions VALUES(1,'sample',23,1798227815475,'to be forgotten');
CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    said TEXT,
    json TEXT NOT NULL,
    PRIMARY KEY (session, seq)
) STRICT;
INSERT INTO events VALUES(1,0,NULL,'{"seq":0,"time":1798200000000,"type":"session.start","data":{"format":1,"id":"sample","cwd":"/tmp","parent":{"session":"elder","event":6}}}');
INSERT INTO events VALUES(1,1,NULL,'{"seq":1,"time":1798200000001,"type":"turn.start","turn":1,"data":{}}');
INSERT INTO events VALUES(1,2,'to be forgotten','{"seq":2,"time":1798200000002,"type":"user.message","turn":1,"data":{"content":[{"type":"text","text":"to be forgotten"}]}}');
INSERT INTO events VALUES(1,3,NULL,'{"seq":3,"time":1798200000003,"type":"turn.end","turn":1,"data":{"outcome":"cancelled","reason":"the turn was cancelled","duration_ms":1}}');
INSERT INTO events VALUES(1,4,NULL,'{"seq":4,"time":1798200000004,"type":"context.clear","data":{}}');
INSERT INTO events VALUES(1,5,NULL,'{"seq":5,"time":1798200000005,"type":"turn.start","turn":2,"data":{}}');
INSERT INTO events VALUES(1,6,'count the files','{"seq":6,"time":1798200000006,"type":"user.message","turn":2,"data":{"content":[{"type":"text","text":"count the files"}]}}');
INSERT INTO events VALUES(1,7,NULL,'{"seq":7,"time":1798200000007,"type":"context.setup","turn":2,"data":{"system":"A sample with scripted replies.","tools":[{"name":"bash","description":"Runs a command.","parameters":{"type":"object","properties":{}}}]}}');
INSERT INTO events VALUES(1,8,NULL,'{"seq":8,"time":1798200000008,"type":"model.request","turn":2,"data":{"route":"deepseek","adapter":"deepseek","model":"scripted","overrides":{}}}');
INSERT INTO events VALUES(1,9,NULL,'{"seq":9,"time":1798200000009,"type":"model.failure","turn":2,"parent":8,"data":{"error":{"kind":"transient","message":"busy","status":429,"retry_after_ms":1},"retry_in_ms":1,"duration_ms":1}}');
INSERT INTO events VALUES(1,10,NULL,'{"seq":10,"time":1798200000010,"type":"model.request","turn":2,"data":{"route":"deepseek","adapter":"deepseek","model":"scripted","overrides":{}}}');
INSERT INTO events VALUES(1,11,'let me look.','{"seq":11,"time":1798200000011,"type":"model.reply","turn":2,"parent":10,"data":{"content":[{"type":"reasoning","text":"I should list them."},{"type":"text","text":"Let me look."},{"type":"tool_call","id":"c1","name":"bash","arguments":"{\"command\":\"ls\"}"}],"stop":"end","adapter":"deepseek","model":"scripted","usage":{"input":100,"cache_read":64,"cache_write":0,"output":10,"reasoning":4},"first_token_ms":2,"duration_ms":3}}');
INSERT INTO events VALUES(1,12,'ls','{"seq":12,"time":1798200000012,"type":"tool.call","turn":2,"parent":11,"data":{"id":"c1","name":"bash","arguments":{"command":"ls"}}}');
INSERT INTO events VALUES(1,13,NULL,'{"seq":13,"time":1798200000013,"type":"someone.note","turn":2,"parent":12,"data":{"kept":true}}');
INSERT INTO events VALUES(1,14,'a b ','{"seq":14,"time":1798200000014,"type":"tool.result","turn":2,"parent":11,"data":{"id":"c1","name":"bash","content":[{"type":"text","text":"a\nb\n"}],"is_error":false,"data":{"exit_code":0},"duration_ms":2}}');
INSERT INTO events VALUES(1,15,NULL,'{"seq":15,"time":1798200000015,"type":"model.request","turn":2,"data":{"route":"deepseek","adapter":"deepseek","model":"scripted","overrides":{}}}');
INSERT INTO events VALUES(1,16,'there are 2.','{"seq":16,"time":1798200000016,"type":"model.reply","turn":2,"parent":15,"data":{"content":[{"type":"text","text":"There are 2."}],"stop":"end","adapter":"deepseek","model":"scripted","usage":{"input":100,"cache_read":64,"cache_write":0,"output":10,"reasoning":4},"first_token_ms":2,"duration_ms":3}}');
INSERT INTO events VALUES(1,17,NULL,'{"seq":17,"time":1798200000017,"type":"turn.end","turn":2,"data":{"outcome":"done","duration_ms":12}}');
INSERT INTO events VALUES(1,18,NULL,'{"seq":18,"time":1798200000018,"type":"turn.start","turn":3,"data":{}}');
INSERT INTO events VALUES(1,19,'check again','{"seq":19,"time":1798200000019,"type":"user.message","turn":3,"data":{"content":[{"type":"text","text":"check again"}],"source":"loop-reflect"}}');
INSERT INTO events VALUES(1,20,NULL,'{"seq":20,"time":1798200000020,"type":"model.request","turn":3,"data":{"route":"deepseek","adapter":"deepseek","model":"scripted","overrides":{}}}');
INSERT INTO events VALUES(1,21,NULL,'{"seq":21,"time":1798200000021,"type":"model.failure","turn":3,"parent":20,"data":{"error":{"kind":"permanent","message":"revoked","status":401},"duration_ms":1}}');
INSERT INTO events VALUES(1,22,NULL,'{"seq":22,"time":1798200000022,"type":"turn.end","turn":3,"data":{"outcome":"failed","reason":"revoked","duration_ms":2}}');
COMMIT;
