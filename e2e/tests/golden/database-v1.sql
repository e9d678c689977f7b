CREATE FUNCTION public.occ_refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'the key, kind and creation time of a Configuration cannot change';
END
$$;

CREATE TABLE public.occ_configurations (
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    generation bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    token text NOT NULL,
    progress text NOT NULL,
    listed boolean NOT NULL,
    settled boolean NOT NULL,
    CONSTRAINT occ_configurations_generation_check CHECK (((generation >= 1) AND (generation <= '9007199254740991'::bigint)))
);

CREATE TABLE public.occ_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

INSERT INTO public.occ_configurations VALUES ('ns_00000000-0000-4000-8000-000000000001', 'cfg_00000000-0000-4000-8000-000000000001', 'agent', 2, '2026-12-25 15:15:54.447+00', '548951f8-82d3-4906-80eb-1a60197bd2ab', '{"lineage":"f835fdfda7c645f88c5cc314dfefc150","state":"live"}', true, true);
INSERT INTO public.occ_configurations VALUES ('ns_00000000-0000-4000-8000-000000000001', 'cfg_00000000-0000-4000-8000-000000000002', 'agent', 2, '2026-12-25 15:15:54.447+00', '548951f8-82d3-4906-80eb-1a60197bd2ab', '{"lineage":"f835fdfda7c645f88c5cc314dfefc150","state":{"creating":{"operation":"f835fdfda7c645f88c5cc314dfefc150/1","since":"2026-12-25T15:15:54.447Z"}}}', false, false);
INSERT INTO public.occ_configurations VALUES ('ns_00000000-0000-4000-8000-000000000001', 'cfg_00000000-0000-4000-8000-000000000003', 'agent', 2, '2026-12-25 15:15:54.447+00', '548951f8-82d3-4906-80eb-1a60197bd2ab', '{"lineage":"f835fdfda7c645f88c5cc314dfefc150","state":{"changing":{"from":"7","mayDelete":true,"since":"2026-12-25T15:15:54.447Z"}}}', true, false);
INSERT INTO public.occ_configurations VALUES ('ns_00000000-0000-4000-8000-000000000001', 'cfg_00000000-0000-4000-8000-000000000004', 'agent', 2, '2026-12-25 15:15:54.447+00', '548951f8-82d3-4906-80eb-1a60197bd2ab', '{"lineage":"f835fdfda7c645f88c5cc314dfefc150","state":{"gone":{"since":"2026-12-25T15:15:54.447Z"}}}', false, false);

INSERT INTO public.occ_migrations VALUES (1, 'configurations', '2026-12-25 15:15:53.974044+00', true, '\xaf368a9040155fabc428016307065d0f36d87b295414b2443f340666aa5ec92bd01438f1d4448b2deb613773f21d063e', 5178377);

ALTER TABLE ONLY public.occ_configurations
    ADD CONSTRAINT occ_configurations_pkey PRIMARY KEY (tenant, id);

ALTER TABLE ONLY public.occ_migrations
    ADD CONSTRAINT occ_migrations_pkey PRIMARY KEY (version);

CREATE INDEX occ_configurations_unsettled ON public.occ_configurations USING btree (tenant, id) WHERE (NOT settled);

CREATE TRIGGER occ_keep_identity BEFORE UPDATE ON public.occ_configurations FOR EACH ROW WHEN ((old.listed AND ((old.tenant <> new.tenant) OR (old.id <> new.id) OR (old.kind <> new.kind) OR (old.created_at <> new.created_at)))) EXECUTE FUNCTION public.occ_refuse_change();
