--
-- PostgreSQL database dump
--

\restrict 4kExampleKey

-- Dumped from database version 15.18
-- Dumped by pg_dump version 15.18

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: sales; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA sales;


ALTER SCHEMA sales OWNER TO postgres;

--
-- Name: mood; Type: TYPE; Schema: public; Owner: postgres
--

CREATE TYPE public.mood AS ENUM (
    'sad',
    'ok'
);


ALTER TYPE public.mood OWNER TO postgres;

--
-- Name: zip; Type: DOMAIN; Schema: public; Owner: postgres
--

CREATE DOMAIN public.zip AS character varying(10)
	CONSTRAINT zip_check CHECK (((VALUE)::text <> ''::text));


ALTER DOMAIN public.zip OWNER TO postgres;

--
-- Name: touch(); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.touch() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ begin new.seen := now(); create table oops(a int); return new; end; $$;


ALTER FUNCTION public.touch() OWNER TO postgres;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: Order; Type: TABLE; Schema: sales; Owner: postgres
--

CREATE TABLE sales."Order" (
    "Id" bigint NOT NULL,
    customer_id integer NOT NULL,
    total numeric(12,2),
    placed timestamp without time zone,
    code character(8),
    CONSTRAINT "Order_total_check" CHECK ((total >= (0)::numeric))
);


ALTER TABLE sales."Order" OWNER TO postgres;

--
-- Name: big_order; Type: VIEW; Schema: public; Owner: postgres
--

CREATE VIEW public.big_order AS
 SELECT "Order"."Id",
    "Order".customer_id
   FROM sales."Order"
  WHERE ("Order".total > (100)::numeric);


ALTER TABLE public.big_order OWNER TO postgres;

--
-- Name: customer; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.customer (
    id integer NOT NULL,
    name character varying(40) NOT NULL COLLATE pg_catalog."C",
    email text,
    feeling public.mood,
    postcode public.zip,
    tags text[],
    profile jsonb,
    token uuid,
    seen timestamp(3) with time zone DEFAULT now(),
    born date,
    addr inet,
    photo bytea,
    wait interval,
    at time without time zone,
    credit numeric,
    score double precision,
    half real GENERATED ALWAYS AS ((score / (2)::double precision)) STORED
);


ALTER TABLE public.customer OWNER TO postgres;

--
-- Name: TABLE customer; Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON TABLE public.customer IS 'it''s; people';


--
-- Name: customer_id_seq; Type: SEQUENCE; Schema: public; Owner: postgres
--

CREATE SEQUENCE public.customer_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE public.customer_id_seq OWNER TO postgres;

--
-- Name: customer_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: postgres
--

ALTER SEQUENCE public.customer_id_seq OWNED BY public.customer.id;


--
-- Name: line; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.line (
    order_id bigint NOT NULL,
    n smallint NOT NULL,
    qty integer,
    day date NOT NULL
)
PARTITION BY RANGE (day);


ALTER TABLE public.line OWNER TO postgres;

--
-- Name: line_2024; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.line_2024 (
    order_id bigint NOT NULL,
    n smallint NOT NULL,
    qty integer,
    day date NOT NULL
);


ALTER TABLE public.line_2024 OWNER TO postgres;

--
-- Name: scratch; Type: TABLE; Schema: public; Owner: postgres
--

CREATE UNLOGGED TABLE public.scratch (
    k integer
)
WITH (fillfactor='70');


ALTER TABLE public.scratch OWNER TO postgres;

--
-- Name: spend; Type: MATERIALIZED VIEW; Schema: public; Owner: postgres
--

CREATE MATERIALIZED VIEW public.spend AS
 SELECT "Order".customer_id,
    sum("Order".total) AS total
   FROM sales."Order"
  GROUP BY "Order".customer_id
  WITH NO DATA;


ALTER TABLE public.spend OWNER TO postgres;

--
-- Name: vip; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.vip (
    level integer
)
INHERITS (public.scratch);


ALTER TABLE public.vip OWNER TO postgres;

--
-- Name: Order_Id_seq; Type: SEQUENCE; Schema: sales; Owner: postgres
--

ALTER TABLE sales."Order" ALTER COLUMN "Id" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sales."Order_Id_seq"
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: line_2024; Type: TABLE ATTACH; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.line ATTACH PARTITION public.line_2024 FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');


--
-- Name: customer id; Type: DEFAULT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.customer ALTER COLUMN id SET DEFAULT nextval('public.customer_id_seq'::regclass);


--
-- Name: customer customer_email_key; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.customer
    ADD CONSTRAINT customer_email_key UNIQUE (email);


--
-- Name: customer customer_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.customer
    ADD CONSTRAINT customer_pkey PRIMARY KEY (id);


--
-- Name: line line_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.line
    ADD CONSTRAINT line_pkey PRIMARY KEY (order_id, n, day);


--
-- Name: line_2024 line_2024_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.line_2024
    ADD CONSTRAINT line_2024_pkey PRIMARY KEY (order_id, n, day);


--
-- Name: Order Order_pkey; Type: CONSTRAINT; Schema: sales; Owner: postgres
--

ALTER TABLE ONLY sales."Order"
    ADD CONSTRAINT "Order_pkey" PRIMARY KEY ("Id");


--
-- Name: customer_lower_idx; Type: INDEX; Schema: public; Owner: postgres
--

CREATE INDEX customer_lower_idx ON public.customer USING btree (lower((name)::text));


--
-- Name: order_big; Type: INDEX; Schema: sales; Owner: postgres
--

CREATE UNIQUE INDEX order_big ON sales."Order" USING btree (customer_id) WHERE (total > (1000)::numeric);


--
-- Name: order_code; Type: INDEX; Schema: sales; Owner: postgres
--

CREATE UNIQUE INDEX order_code ON sales."Order" USING btree (code);


--
-- Name: line_2024_pkey; Type: INDEX ATTACH; Schema: public; Owner: postgres
--

ALTER INDEX public.line_pkey ATTACH PARTITION public.line_2024_pkey;


--
-- Name: customer t; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER t BEFORE UPDATE ON public.customer FOR EACH ROW EXECUTE FUNCTION public.touch();


--
-- Name: Order Order_customer_id_fkey; Type: FK CONSTRAINT; Schema: sales; Owner: postgres
--

ALTER TABLE ONLY sales."Order"
    ADD CONSTRAINT "Order_customer_id_fkey" FOREIGN KEY (customer_id) REFERENCES public.customer(id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED;


--
-- Name: TABLE customer; Type: ACL; Schema: public; Owner: postgres
--

GRANT SELECT ON TABLE public.customer TO PUBLIC;


--
-- PostgreSQL database dump complete
--

\unrestrict 4kExampleKey

