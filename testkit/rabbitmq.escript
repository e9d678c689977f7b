#!/usr/bin/env escript
%% Reads rabbitmq.conf files with RabbitMQ's own parser and schema: `escript rabbitmq.escript FOLDER FILE...`.
%% FOLDER is RabbitMQ's `plugins`. For each file it prints one line of JSON: the application's settings, or null.
main([Plugins | Files]) ->
    code:add_paths(filelib:wildcard(filename:join(Plugins, "*/ebin"))),
    logger:set_primary_config(level, none),
    io:setopts([{encoding, unicode}]),
    Schema = cuttlefish_schema:files(filelib:wildcard(filename:join(Plugins, "rabbit-*/priv/schema/rabbit.schema"))),
    [io:format("~ts~n", [json:encode(settings_in(Schema, File))]) || File <- Files].

settings_in(Schema, File) ->
    try
        Applications = cuttlefish_generator:map(Schema, cuttlefish_conf:file(File)),
        maps:from_list([{Key, as_text(Value)} || {_, Settings} <- Applications, {Key, Value} <- Settings])
    catch
        _:_ -> null
    end.

as_text(Value) ->
    case is_list(Value) andalso lists:all(fun is_integer/1, Value) of
        true -> unicode:characters_to_binary(Value);
        false -> unicode:characters_to_binary(io_lib:format("~0tp", [Value]))
    end.
