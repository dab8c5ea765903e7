mod facts;
mod operator;
mod retrieval;
