CREATE TABLE occ_configurations (
    tenant     text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    kind       text             NOT NULL,
    generation bigint           NOT NULL CHECK (generation BETWEEN 1 AND 9007199254740991),
    created_at timestamptz      NOT NULL,
    token      text             NOT NULL,
    progress   text             NOT NULL,
    listed     boolean          NOT NULL,
    settled    boolean          NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE INDEX occ_configurations_unsettled ON occ_configurations (tenant, id) WHERE NOT settled;

CREATE FUNCTION occ_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'the key, kind and creation time of a Configuration cannot change';
END
$$;

CREATE TRIGGER occ_keep_identity BEFORE UPDATE ON occ_configurations FOR EACH ROW
    WHEN (OLD.listed AND (OLD.tenant, OLD.id, OLD.kind, OLD.created_at) <> (NEW.tenant, NEW.id, NEW.kind, NEW.created_at))
    EXECUTE FUNCTION occ_refuse_change();
