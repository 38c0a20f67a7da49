use fabricwatch_core::model::{Confidence, JobUpdate, SECOND, Verdict};
use fabricwatch_core::verdict::Diagnosis;

use super::*;
use crate::Review;

const CLAIM: Millis = 15 * SECOND;

/// Ranks what has changed, and claims up to two jobs.
pub async fn claim(store: &Store, now: Time) -> Vec<ClaimedJob> {
    let rank = |ChangedJob { stored, .. }| Rank {
        job: stored.key,
        revision: stored.revision,
        urgency: Urgency::Failed,
        is_news: true,
    };
    store.rank_reviews(&Vec::from_iter(store.changed_jobs(100).await.unwrap().into_iter().map(rank))).await.unwrap();
    store.claim_reviews(Urgency::Failed, false, 2, Span::new(now, now + CLAIM)).await.unwrap()
}

async fn store_with(jobs: u32) -> (Store, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&crate::testing::fresh(folder.path()).await).await.unwrap();
    let (mut writing, run) = (store.write().await.unwrap(), JobUpdate { ended: Some(Time(0)), ..JobUpdate::default() });
    for id in 0..jobs {
        writing.put_job("", &id.to_string(), &run, Time(0)).await.unwrap();
    }
    writing.commit().await.unwrap();
    (store, folder)
}

async fn save(store: &Store, job: &ClaimedJob, verdict: Verdict) {
    let (diagnosis, next) = (Diagnosis::new(verdict, Confidence::High, ""), Schedule { at: None, ..job.schedule });
    store.save_reviews(vec![Review::of(job, (&diagnosis, None), Time(0), true, next).unwrap()]).await.unwrap();
}

fn ids(jobs: &[ClaimedJob]) -> Vec<&str> {
    jobs.iter().map(|job| &*job.stored.job.id).collect()
}

#[tokio::test]
async fn a_claim_keeps_other_servers_off_until_it_expires() {
    let (store, _folder) = store_with(3).await;
    assert_eq!(ids(&claim(&store, Time(0)).await), ["0", "1"]);
    assert_eq!(ids(&claim(&store, Time(1)).await), ["2"]);
    assert!(store.review_queue(Time(CLAIM - 1)).await.unwrap().due.is_empty());
    assert_eq!(ids(&claim(&store, Time(CLAIM)).await), ["0", "1"]);
}

#[tokio::test]
async fn only_a_claim_that_still_stands_is_extended() {
    let (store, _folder) = store_with(1).await;
    let first = claim(&store, Time(0)).await;
    store.extend_claims(&first, Time(2 * CLAIM)).await.unwrap();
    assert!(claim(&store, Time(CLAIM)).await.is_empty());
    assert_eq!(claim(&store, Time(2 * CLAIM)).await.len(), 1);
    store.extend_claims(&first, Time(5 * CLAIM)).await.unwrap();
    assert_eq!(claim(&store, Time(3 * CLAIM)).await.len(), 1);
}

#[tokio::test]
async fn a_frozen_servers_review_is_not_saved_over_a_later_one() {
    let (store, _folder) = store_with(1).await;
    let (frozen, later) = (claim(&store, Time(0)).await.remove(0), claim(&store, Time(CLAIM)).await.remove(0));
    save(&store, &later, Verdict::Fabric).await;
    save(&store, &frozen, Verdict::Inconclusive).await;
    assert_eq!(store.diagnosis(later.stored.key).await.unwrap().unwrap().verdict, Verdict::Fabric);
    assert!(claim(&store, Time(9 * CLAIM)).await.is_empty());
}

#[tokio::test]
async fn a_review_that_outlasts_its_claim_counts_until_a_later_one_is_saved() {
    let (store, _folder) = store_with(1).await;
    let (slow, _killed) = (claim(&store, Time(0)).await.remove(0), claim(&store, Time(CLAIM)).await);
    save(&store, &slow, Verdict::Node).await;
    assert_eq!(store.diagnosis(slow.stored.key).await.unwrap().unwrap().verdict, Verdict::Node);
    assert_eq!(claim(&store, Time(2 * CLAIM)).await.len(), 1);
}

#[tokio::test]
async fn a_job_that_changes_during_its_review_stays_due() {
    let (store, _folder) = store_with(1).await;
    let job = claim(&store, Time(0)).await.remove(0);
    store.review_again(&[job.stored.key], Time(1)).await.unwrap();
    assert!(claim(&store, Time(1)).await.is_empty());
    save(&store, &job, Verdict::Inconclusive).await;
    assert_eq!(claim(&store, Time(2)).await.len(), 1);
}

#[tokio::test]
async fn a_failure_waits_for_the_alert_rules_and_alerts_once() {
    let ((store, _folder), late) = (store_with(1).await, Time(1000 * CLAIM));
    let job = claim(&store, Time(0)).await.remove(0);
    save(&store, &job, Verdict::Fabric).await;
    assert!(store.troubled_jobs(late, 9).await.unwrap()[0].is_pending);

    let mut writing = store.write().await.unwrap();
    writing.settle_alert(job.stored.key, Time(0), Some(late)).await.unwrap();
    writing.commit().await.unwrap();
    store.review_again(&[job.stored.key], late).await.unwrap();
    save(&store, &claim(&store, late).await[0], Verdict::Fabric).await;
    assert!(!store.troubled_jobs(late, 9).await.unwrap()[0].is_pending);
    assert!(store.troubled_jobs(late + 1, 9).await.unwrap().is_empty());
}
